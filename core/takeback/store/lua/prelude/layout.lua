-- Names for the places in stored lists. They are replaced by their numbers when a script is
-- assembled, so every file can use them at no cost. `store/codec.py` reads the same layouts.

-- An op. Places that its kind does not use are false, or missing at the end.
--   set      DATA is {name, old, new, ...}
--   patch    DATA is a list of edits
--   insert   DATA is a subtree's nodes: {id, depth, lines, ...}, parents before their children.
--   remove     Text in `lines` before the first line break is the node's slot
--   move     OLD_PATH and OLD_INDEX stand where the others have DATA and TOKEN
--   method   DATA is JSON; a call on a hosted tree that cannot be taken back
--   bare     {kind, label, JSON}: recorded through the bare stacks, and opaque here
-- SEEN is what taking the op back expects to find, where the op alone does not say: a move's
-- neighbours, or how a hosted tree read back. TOKEN names a subtree that a hosted tree keeps alive.
local KIND, ID, PATH, DATA, SEEN, PARENT, INDEX, APPENDED, TOKEN = 1, 2, 3, 4, 5, 6, 7, 8, 9
local OLD_PATH, OLD_INDEX = 4, 9
-- BEFORE and AFTER are the stamps on either side of the op; see `change/primitives.lua`. MEANT is
-- the op as its writer made it, where this one gives back what a forced undo overwrote. TYPES are
-- the type lines of the component that was set or moved.
local BEFORE, AFTER, SLOT, OLD_SLOT, MEANT, TYPES = 10, 11, 12, 13, 14, 15

-- An edit of a patch. FROM is for RFC 6902's move and copy, which are recorded as adds and removes.
-- A recorded edit has FOLLOWER there: the name of the next member, so that one comes back in place,
-- or "-" for an item that was appended to a list.
local ACTION, STEPS, OLD, NEW, FROM, FOLLOWER = 1, 2, 3, 4, 5, 5

-- The head of a transaction. FLIPS lists the transactions whose state a revert changes; see
-- `journal/reverts.lua`. PASSED and APART are only on a stack.
local TX_ID, NAME, COMMITTED_AT, COUNT, SOURCE, TX_META, UNRECORDED, FLIPS = 1, 2, 3, 4, 5, 6, 7, 8
local PASSED, APART = 9, 10

-- A flip; see `journal/reverts.lua`.
local FLIPPED, WAS_BY, IS_BY, OWNER, OP_COUNT, FLIPPED_AT, IS_WHOLE = 1, 2, 3, 4, 5, 6, 7

-- The header of a journal entry.
local EVENT, WRITER, AT, PREVIOUS, HEAD, CHANGED, REVISION = 1, 2, 3, 4, 5, 6, 7

-- A component's stamps, and one cell among them; see `tree/stamps.lua`.
local BORN, ARRIVED, CELLS, VACATED, FORGOTTEN = 1, 2, 3, 4, 5
local MARK, LAST, OTHER, VACANT, PARTS, DIGEST = 1, 2, 3, 4, 5, 6
