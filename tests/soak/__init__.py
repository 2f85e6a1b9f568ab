"""The soak test: `python -m tests.soak --seconds 60 --seed 1`, or `--operations N --faults N`.

Thirty-two writers in four processes work on three apps in Redis and on one hosted app, whose tree
lives in a process of its own, while two workers run replay jobs and the sweep. Meanwhile nodes,
hosts, workers and Redis get SIGKILL, a host is frozen past its lease, and every connection is cut
between a request and its reply. A writer logs each call before it makes it, and then its outcome:
done, refused or unknown. After an outage or a kill it either sends the call again under its request
id, or leaves the session for good. Each app's feed is recorded throughout. At the end the faults
stop, the sessions run out, and the checker lines up each session's calls with its journal entries:
a call that is done has exactly one, with all of its changes, a refused call has none, and an
unknown one has at most one. It applies the journal to a plain model, in which each change must find
the value that it says it replaced, and no change may fall within a lock that another writer
certainly held. A second model knows who wrote what: no undo, redo, rollback, revert or call with
`basedOn` may overwrite later work without force, put siblings out of order, or be refused without
an obstacle. A restore must give the subtree that the journal had at its checkpoint. The journal
must lead to the real tree, stacks, jobs and archives must be what the answers said, and no key may
be left. The seed fixes each writer's choices and the order of the faults, but not the scheduler's,
so a failed run keeps its folder, for `--check FOLDER`. `--break-deduplication` shows that the
checker can fail.
"""
