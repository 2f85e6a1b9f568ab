"""The journal entries that take a selection back in the very order in which it was made.

Taking back whole transactions, newest first, fails where open transactions were interleaved, or
where one passed through a component that only an undone transaction had made. Rewinding has neither
trouble. It goes back entry by entry, and through undone work too, which it leaves undone.
"""

from collections.abc import Mapping
from itertools import groupby

from takeback.store.flow import Flow
from takeback.store.heads import Head
from takeback.store.journal import ENTRIES_PER_PAGE, Entry
from takeback.tools.timeline import Timeline


def entries_of(
    timeline: Timeline, op_counts: Mapping[str, int], since: int = 0, with_undone: bool = False
) -> Flow[tuple[list[Entry], bool]]:
    """Newest first, the entries of these transactions, back to where each was first written.

    `with_undone` adds those of the other transactions that were undone meanwhile. The second result
    is false if `since` or the journal's start came before all were found.
    """
    unseen = {tx_id: count for tx_id, count in op_counts.items() if count}
    sought, in_effect = set(unseen), set[str]()
    found: list[Entry] = []
    upto = timeline.revision
    while unseen and upto > since and timeline.reaches(upto - 1):
        after = max(upto - ENTRIES_PER_PAGE, since)
        for entry in reversed((yield from timeline.read_changes(after, upto))):
            tx_id = entry.tx_id
            if with_undone and sought and tx_id not in unseen and tx_id not in in_effect:
                if entry.takes_back:
                    unseen[tx_id] = Head.decode(entry.stored_head).op_count
                else:
                    in_effect.add(tx_id)
            if tx_id not in unseen and tx_id not in op_counts:
                continue
            found.append(entry)
            if tx_id in unseen and not entry.takes_back and entry.event != "redo":
                unseen[tx_id] -= len(entry.ops)
                if unseen[tx_id] <= 0:
                    del unseen[tx_id]
                    sought.discard(tx_id)
        upto = after
    return found, not unseen


def entries_to_rewind(timeline: Timeline, heads: list[Head]) -> Flow[list[int]]:
    """Their numbers, newest first. Empty if rewinding is impossible, or no different."""
    op_counts = {head.tx_id: head.op_count for head in heads}
    # A revert's target that is not among them may have been undone since, and must not come back.
    if any(tx_id not in op_counts for head in heads for tx_id in head.reverted_ids):
        return []
    entries, is_whole = yield from entries_of(timeline, op_counts, with_undone=True)
    in_order = [tx_id for tx_id, _ in groupby(entry.tx_id for entry in entries)]
    is_plain = in_order == list(op_counts) and not any(entry.takes_back for entry in entries)
    return [entry.number for entry in entries] if is_whole and not is_plain else []
