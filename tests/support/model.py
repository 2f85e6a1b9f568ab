"""The rules about later work, as plainly as they can be written. It uses none of the library.

Every value and every place remembers the write that made it. A model runs a call as if it were
forced, and notes in a `Verdict` what was in the way. Its user then keeps the outcome or drops it.

Sibling order is not computed, since a new sibling may land on either side of an absent one. It is
checked: two places that were ever seen together keep their order for good.
"""

from tests.support.model_parts import (
    ABSENT,
    IN_EFFECT,
    NOTHING,
    OBJECT,
    PLACE,
    REVERTED,
    UNDONE,
    Component,
    Edit,
    Held,
    Impossible,
    Place,
    Target,
    Verdict,
    Write,
    cells_of,
    copies,
    made_at,
    reached_by,
)


class Model:
    def __init__(self, tree, slots=("items",)):
        self._slots = slots
        self.root = self._build(tree, None, None, None)
        self.live = {each.id: each for each in self.root.walk()}
        self.locks = {}  # component id: (agent, path)
        self.clock = 0
        self.has_seen_force = False
        self.start(None)

    def start(self, agent, clock=None):
        """Begin a call."""
        self.agent, self.verdict = agent, Verdict()
        self.clock = self.clock + 1 if clock is None else clock
        self.overwritten, self.added = [], []  # each (component, cell)
        self.returned = set()  # components whose index is not known until `settle`
        self._earlier = []

    def drop(self):
        """Forget what the call did."""
        while self._earlier:
            mapping, key, value = self._earlier.pop()
            mapping.pop(key, None)
            if value is not ABSENT:
                mapping[key] = value
        self.overwritten, self.added, self.returned = [], [], set()

    def give_up(self):
        """The rules say neither whether the call goes through, nor what it does."""
        self.verdict = Verdict(unspecified=True)
        raise Impossible

    def settle(self, order_in):
        """Learn where components came back, from `order_in(parent, slot)`, a list of ids.

        Returns the pairs of siblings that have changed sides.
        """
        swapped = []
        for component in self.returned:
            component.is_unsettled = self.live.get(component.id) is not component
            if component.is_unsettled:
                continue
            place = component.place
            rank = {key: index for index, key in enumerate(order_in(place.parent, place.slot))}
            row = sorted(place.parent.row(place.slot), key=lambda each: rank.get(each.id, -1))
            others = [each for each in place.parent.children if each.place.slot != place.slot]
            place.parent.children = (*others, *row)
            own = row.index(component)
            for index, sibling in enumerate(row):
                is_first = own < index
                if place.precedes.get(sibling.place, is_first) != is_first or (
                    sibling.place.precedes.get(place, not is_first) == is_first
                ):
                    swapped.append((component.id, sibling.id))
        return swapped

    def assign(self, owner, **attributes):
        for name, value in attributes.items():
            self._put(vars(owner), name, value)

    # New writes

    def set(self, transaction, key, cells, kind="set"):
        component, write = self._claim(key), Write(transaction, self.clock)
        made = {cell: Held(value, write) for cell, value in cells.items()}
        self._record(transaction, Edit(kind, write, component, made, self._fill(component, made)))

    def create(self, transaction, parent_id, slot, index, config):
        write = Write(transaction, self.clock)
        component = self._build(config, self.find(parent_id), slot, write)
        self._appear(component, component.place, index)
        self._record(transaction, Edit("create", write, component, component.contents(), None))

    def remove(self, transaction, key):
        component, write = self._claim(key), Write(transaction, self.clock)
        self._record(transaction, Edit("remove", write, component, None, self._vanish(component)))

    def move(self, transaction, key, parent_id, slot, index):
        component, write = self._claim(key), Write(transaction, self.clock)
        place = Place(self.find(parent_id), slot, write)
        left = self._relocate(component, place, index, "invalid-arguments")
        self._record(transaction, Edit("move", write, component, place, left))

    # Taking back, and applying again. Both return the number of ops.

    def take_back(self, transaction):
        if transaction.state in (UNDONE, REVERTED):
            # This overwrites nothing, so a redo has nothing to give back.
            for edit in filter(lambda edit: edit.was_forced_out, transaction.edits):
                self.assign(edit, taken=edit.made, taken_from=edit.component, was_forced_out=False)
            return 0
        self.assign(transaction, state=UNDONE, crossings=transaction.crossings + 1)
        self._reached = reached_by(transaction.targets)
        count = self._backwards(transaction, transaction)
        if self.verdict.obstacles:
            self.assign(transaction, was_undone_by_force=True)
        return count

    def bring_back(self, transaction):
        if transaction.state == IN_EFFECT:
            return 0
        crossings = transaction.crossings + 1
        self.assign(transaction, state=IN_EFFECT, reverted_by=None, crossings=crossings)
        self._reached = reached_by(transaction.targets)
        return self._forwards(transaction, transaction, is_by_writer=True)

    def revert(self, revert, transactions):
        self.assign(revert, state=IN_EFFECT, targets=[*map(Target.of, transactions)])
        self._reached = reached_by(revert.targets)
        return self._forwards(revert, revert)

    def _backwards(self, record, transaction):
        """`record` is the transaction, or a revert's copy of it."""
        for edit in reversed(record.edits):
            self._undo(edit, is_by_writer=record is transaction)
        count = len(record.edits)
        for target in self._targets(record, record.targets[::-1], (REVERTED, transaction)):
            self.assign(target.transaction, state=IN_EFFECT, reverted_by=None)
            count += self._give_back(target)
        return count

    def _forwards(self, record, transaction, is_by_writer=False):
        is_plain = is_by_writer and not any(edit.was_forced_out for edit in record.edits)
        for edit in record.edits:
            self._redo(edit, is_plain)
        count = len(record.edits)
        for target in self._targets(record, record.targets, (IN_EFFECT, None)):
            self.assign(target.transaction, state=REVERTED, reverted_by=transaction)
            count += self._take(target)
        return count

    def _is_whole(self, target):
        return target.is_whole and target.edits and self._reached.count(target.transaction) == 1

    def _take(self, target):
        """A whole transaction is taken back as it was last applied."""
        obstacles = len(self.verdict.obstacles)
        if self._is_whole(target):
            self.assign(target, edits=copies(target.transaction.edits))
        count = self._backwards(target, target.transaction)
        self.assign(target, is_whole=target.is_whole and len(self.verdict.obstacles) == obstacles)
        return count

    def _give_back(self, target):
        """To give a whole transaction back is to redo it."""
        # Force may have put an old write back since, which the model does not date.
        is_sure = self._is_whole(target) and not self.has_seen_force
        count = self._forwards(target, target.transaction, is_by_writer=is_sure)
        if self._is_whole(target):
            self.assign(target.transaction, edits=copies(target.edits))
        return count

    def _targets(self, record, targets, expected):
        """A revert forgets the transactions that others have since taken back or brought back."""
        for target in targets:
            now = target.transaction
            if (now.state, now.reverted_by) == expected and now.crossings == target.crossings:
                yield target
            else:
                # Whether it also forgets its other dealings with one of them is left open.
                self.verdict.unspecified |= max(map(self._reached.count, reached_by([target]))) > 1
                self.assign(record, targets=[each for each in record.targets if each is not target])

    def _undo(self, edit, is_by_writer):
        if edit.kind == "remove":
            self._return(edit.taken_from, edit.beneath)
            return self.assign(edit, beneath=edit.taken_from.contents(), taken_at=self.clock)
        obstacles = len(self.verdict.obstacles)
        component = self._claim_same(edit.component)
        if edit.kind == "create":
            self._compare(component, edit.made, component.contents())
            taken = self._vanish(component)
        elif edit.kind == "move":
            self._compare(component, {PLACE: edit.made}, {PLACE: component.place})
            taken = self._relocate(component, self._way_back(edit.beneath), ABSENT)
        else:
            taken = self._fill(component, edit.beneath)
            self._compare(component, edit.made, taken)
            self._check_patch(edit, edit.made, taken)
        forced = len(self.verdict.obstacles) > obstacles
        # The redo of a forced revert may overwrite the very same work again.
        if edit.was_forced_out and not is_by_writer:
            self.verdict.doubtful = True
            if (component, taken) == (edit.taken_from, edit.taken):
                del self.verdict.obstacles[obstacles:]
        self.assign(edit, was_forced_out=forced)
        self.assign(self, has_seen_force=self.has_seen_force or forced)
        return self.assign(edit, taken=taken, taken_from=component, taken_at=self.clock)

    def _redo(self, edit, is_plain):
        """Only a plain redo is sure to pass over the loss of what lay beneath it."""
        component, obstacles = edit.taken_from, len(self.verdict.obstacles)
        if edit.kind == "create":
            self._return(component, edit.taken)
            return self.assign(edit.write, applied_at=self.clock)
        component = self._claim_same(component)
        if edit.kind == "remove":
            self._compare(component, edit.beneath, component.contents(), edit)
            found = self._vanish(component)
        elif edit.kind == "move":
            self._compare(component, {PLACE: edit.beneath}, {PLACE: component.place}, edit)
            found = self._relocate(component, self._way_back(edit.taken), ABSENT)
        else:
            found = self._fill(component, edit.taken)
            self._compare(component, edit.beneath, found, edit)
            self._check_patch(edit, edit.beneath, found)
        # With or without the work that force once overwrote, it overwrites nothing new.
        if edit.was_forced_in and found == edit.beneath_before_force:
            del self.verdict.obstacles[obstacles:]
        if not edit.was_forced_in:
            self.assign(edit, beneath_before_force=edit.beneath)
        may_need_force = found != edit.beneath and not is_plain
        # Whether a redo that needed force once needs it again is left open.
        self.verdict.doubtful |= may_need_force or edit.was_forced_in
        forced = may_need_force or edit.was_forced_in or len(self.verdict.obstacles) > obstacles
        # Forced onto another component of the same id, it is work on that one.
        if not edit.was_forced_out:
            self.assign(edit, component=component)
        self.assign(edit, beneath=found, taken_from=component, was_forced_in=forced)
        return self.assign(edit.write, applied_at=self.clock)

    def _compare(self, component, expected, found, redone=None):
        """A redo passes over a write that was there before its undo, and has only come to light."""
        for key in expected.keys() | found.keys():
            if (was := expected.get(key)) == (now := found.get(key)):
                continue
            owner, cell = key if isinstance(key[0], Component) else (component, key)
            if cell == PLACE and was and now and was.original() is now.original():
                self.verdict.doubtful = True
                continue
            write, is_gone = now and now.write, now is None and cell == PLACE
            is_old = redone and (
                not write or max(write.made_at, write.applied_at) <= redone.taken_at
            )
            # Only force can have put back a write that is newer than the one that lay beneath.
            if is_old and not is_gone and made_at(now) <= made_at(was):
                self.verdict.doubtful |= redone.kind in ("patch", "remove")
            elif cell[0] == OBJECT and len(cell) == 2 and made_at(now) < made_at(was):
                # Force has taken back a patch of one key, from under a later write of the object.
                self.verdict.doubtful = self.verdict.unspecified = True
            else:
                self.verdict.obstacles.append((owner.id, cell, write))
                is_taken_back = write and write.transaction.state in (UNDONE, REVERTED)
                self.verdict.misses_its_work |= is_taken_back or made_at(now) < made_at(was)

    def _check_patch(self, edit, expected, found):
        """A patch stores only what it changed, so it cannot always put a whole value back."""
        if edit.kind == "patch" and expected != found:
            ((cell, held),) = found.items()
            self.verdict.unspecified |= cell[0] != OBJECT or held.value is ABSENT

    def _claim_same(self, component):
        """The component that has this one's id now."""
        present = self.find(component.id)
        if present is not component:
            self.verdict.obstacles.append((present.id, None, None))
            self.assign(present, was_mistaken=True)
        return self._claim(component.id)

    def _return(self, component, contents):
        # A forced revert may have removed it with more in it than this edit knows of.
        if component.contents() != contents:
            self.give_up()
        self._appear(component, self._way_back(contents[component, PLACE]), ABSENT)

    def _way_back(self, place):
        parent = self.find(place.parent.id)
        if parent is place.parent:
            return place
        if parent is place.original().parent:
            self.give_up()
        self.verdict.obstacles.append((parent.id, None, None))
        return Place(parent, place.slot, place.write, stands_for=place.original())

    # The tree and its locks

    def find(self, key):
        if key not in self.live:
            self.verdict.misses_its_work = True
            raise Impossible("unresolvable-target")
        return self.live[key]

    def release_locks(self, agent):
        self.locks = {key: lock for key, lock in self.locks.items() if lock[0] != agent}

    def _admit(self, ids, subtree=None):
        for key, (holder, held) in self.locks.items():
            is_inside = subtree and held[: len(subtree)] == subtree
            if holder != self.agent and (key in ids or is_inside):
                raise Impossible("conflict")

    def _claim(self, key):
        component = self.find(key)
        path = component.path()
        self._admit(path, path)
        self._put(self.locks, key, (self.agent, path))
        return component

    def _build(self, config, parent, slot, write):
        properties = {name: config[name] for name in config if name not in ("id", *self._slots)}
        cells = cells_of(properties).items()
        held = {cell: Held(value, write) for cell, value in cells if value is not ABSENT}
        component = Component(config["id"], Place(parent, slot, write), held)
        component.children = tuple(
            self._build(child, component, each, write)
            for each in self._slots
            for child in config.get(each, ())
        )
        return component

    def _fill(self, component, cells):
        found = {cell: component.cells.get(cell, NOTHING) for cell in cells}
        self.assign(component, cells=component.cells | cells)
        self.overwritten += [(component, cell) for cell in cells]
        return found

    def _appear(self, component, place, index):
        self._admit(place.parent.path())
        subtree = {each.id: each for each in component.walk()}
        if not self.live.keys().isdisjoint(subtree):
            raise Impossible("duplicate-id")
        self._admit(subtree)
        for key, each in subtree.items():
            self._put(self.live, key, each)
        self.added += component.contents()
        self.returned |= {
            each for each in subtree.values() if each.is_unsettled and each is not component
        }
        self._attach(component, place, index)

    def _vanish(self, component):
        if component is self.root:
            raise Impossible("invalid-arguments")
        contents = component.contents()
        self.verdict.doubtful |= any(each.was_mistaken for each in component.walk())
        self.overwritten += contents
        self._detach(component)
        for each in component.walk():
            self._put(self.live, each.id, ABSENT)
            if each.id not in self.locks:
                self._put(self.locks, each.id, (self.agent, ()))
        return contents

    def _relocate(self, component, place, index, reason_for_cycle="changed-since"):
        left, path = component.place, component.path()
        if component is self.root:
            raise Impossible("invalid-arguments")
        self._admit(place.parent.path())
        if component.id in place.parent.path():
            raise Impossible(reason_for_cycle)
        for key, (holder, held) in list(self.locks.items()):
            if held[: len(path)] == path:
                self._put(self.locks, key, (holder, ()))
        self.overwritten.append((component, PLACE))
        self._detach(component)
        self._attach(component, place, index)
        return left

    def _attach(self, component, place, index):
        """An index of None means last, and ABSENT means where it was before."""
        children, row = list(place.parent.children), place.parent.row(place.slot)
        is_last = index in (None, ABSENT) or index >= len(row)
        children.insert(len(children) if is_last else children.index(row[index]), component)
        self.assign(place.parent, children=tuple(children))
        self.assign(component, place=place)
        self._put(self.locks, component.id, (self.agent, component.path()))
        if index is ABSENT:
            self.returned.add(component)

    def _detach(self, component):
        place = component.place
        if component not in self.returned:
            row = [each for each in place.parent.row(place.slot) if each not in self.returned]
            own = row.index(component)
            sides = {each.place: own < index for index, each in enumerate(row) if index != own}
            self.assign(place, precedes=sides | place.precedes)
        siblings = tuple(each for each in place.parent.children if each is not component)
        self.assign(place.parent, children=siblings)

    def _record(self, transaction, edit):
        edit.taken, edit.taken_from, edit.taken_at = edit.made, edit.component, self.clock
        self.assign(transaction, edits=[*transaction.edits, edit])

    def _put(self, mapping, key, value):
        self._earlier.append((mapping, key, mapping.pop(key, ABSENT)))
        if value is not ABSENT:
            mapping[key] = value
