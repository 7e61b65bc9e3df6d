/* The protocol of worker/batch/, for Spin. docs/internals/protocol.md explains it.

   Each batch adds one to one of two counters. At any moment Redis may fork into two servers, the
   second a copy or empty, and every later request may reach either. That covers a failover, a
   restore, a flush and two primaries at once. With PROXY, a MULTI may also reach another server
   than its WATCH did, and then runs unguarded. Any process may stop for ever at any step, and the
   broker may abort any open transaction and compact both topics.

   A batch must commit only the successor of the last committed value. Each NO_ flag leaves out one
   ingredient, and Spin must then find a run where that fails. */

#define SLOTS 2
#define BIT(b) (1 << (b))

typedef Redis {
    bool open;
    bool whole;          /* the status names no topics, or there is none: rebuild everything */
    bool damaged;        /* a redundant count disagrees */
    byte step;           /* differs after each write of a repair */
    byte value[SLOTS];   /* committed values only */
    bool lock[SLOTS];
    byte holds, known;   /* sets of batches */
    byte checked;        /* every ticket below this offset is accounted for */
    byte reach           /* what is committed before it is stored here, or locked */
}
Redis redis[2];
bool forked;

mtype = { OPEN, COMMITTED, ABORTED }
mtype fate[BATCHES] = OPEN;
byte slot[BATCHES], result[BATCHES], reach[BATCHES];
byte tickets[BATCHES], ticket_end, changelog[BATCHES], changelog_end;
byte truth[SLOTS];
byte i; bit ok, s;                                     /* scratch, within one atomic step */
#define TIDY i = 0; ok = 0; s = 0

#define R redis[s]
#define ENDED(log, n, end) (n >= end || fate[log[n]] != OPEN)
#define ALL_ENDED(log, end) \
    (ENDED(log, 0, end) && ENDED(log, 1 % BATCHES, end) && ENDED(log, 2 % BATCHES, end))
/* Compaction may have removed an aborted ticket. */
#define ACCOUNTED(known, n) ((known & BIT(tickets[n])) || fate[tickets[n]] == ABORTED)

inline any_server() { if :: s = 0 :: forked -> s = 1 fi }

inline check(batches, first, end) {
#ifndef NO_CHECK
    for (i : first .. end - 1) { ok = ok && ACCOUNTED(batches, i) }
#endif
    skip
}

/* The server that a MULTI runs on, after a WATCH on `watched`. `ok` says whether it runs. */
inline multi(watched, unchanged) {
#ifdef PROXY
    any_server(); ok = (s != watched || unchanged)
#else
    s = watched; ok = unchanged
#endif
}

inline send_ticket() { atomic { tickets[ticket_end] = b; ticket_end++; mine = ticket_end } }

inline send_state() {
    atomic { if :: fate[b] == OPEN -> changelog[changelog_end] = b; changelog_end++ :: else fi }
}

/* The two records go to different topics, so either may be there first. */
#if REPAIRS
inline publish() { if :: send_ticket(); send_state() :: send_state(); send_ticket() fi }
#else
inline publish() { send_ticket() }                     /* only a repair reads the state topic */
#endif

proctype Batch(byte b) {
    bit watched, held;
    byte step, before, first, known, checked, mine;
    atomic {                                           /* 1 to 3: read, run, lock */
        (b == 0 || result[b - 1]);                     /* they are alike, so they lock in order */
        any_server();
        if :: slot[b] = 0 :: b -> slot[b] = 1 fi;
        if :: !R.open || R.damaged || R.lock[slot[b]] -> goto done :: else fi;
        result[b] = R.value[slot[b]] + 1; reach[b] = changelog_end;
        step = R.step; before = R.known | BIT(b); first = R.checked;
#ifdef PROXY
        any_server();                                  /* the MULTI repeats the read */
#endif
        ok = R.step == step && !R.lock[slot[b]] && R.value[slot[b]] + 1 == result[b];
        R.lock[slot[b]] = true; R.known = R.known | BIT(b); R.holds = R.holds | BIT(b);
        if :: !ok -> goto done :: else fi;
        TIDY
    }
    if :: publish() :: skip fi;                        /* 4: publish, before or after the read */
    atomic {                                           /* the read that the check uses */
        any_server(); watched = s;
        held = R.step == step && (R.holds & BIT(b));
#ifndef NO_INTACT
        held = held && !R.damaged;
#endif
        if :: held -> known = R.known; checked = R.checked :: else -> watched = 0 fi;
        TIDY
    }
    if :: !mine -> publish() :: else fi;
    atomic {                                           /* 5: check */
        ok = held; check(known, checked, mine);
        if :: !ok -> fate[b] = ABORTED :: else fi;
        known = 0; checked = 0; TIDY
    }
    atomic {                                           /* 6: commit */
        if
        :: fate[b] == OPEN ->
            fate[b] = COMMITTED; truth[slot[b]]++; assert(result[b] == truth[slot[b]])
        :: else
        fi
    }
    atomic {                                           /* 7: store, or just unlock */
#ifdef NO_GUARDED_STORE
        multi(watched, true);
#else
        multi(watched, R.step == step);
#endif
        if
        :: held && ok ->
#if !defined(NO_COUNT) && !defined(NO_GUARDED_STORE)
            if :: !(R.holds & BIT(b)) -> R.damaged = true :: else fi;
#endif
            R.holds = R.holds & ~BIT(b); R.lock[slot[b]] = false;
            if
            :: fate[b] == COMMITTED ->
                R.value[slot[b]] = result[b];
#ifdef NO_BEFORE
                before = 255;
#endif
                do
                :: first < mine && ACCOUNTED(before, first) ->
                    R.known = R.known & ~BIT(tickets[first]); first++
                :: else -> break
                od;
                if :: R.checked < first -> R.checked = first :: else fi;
                if :: first >= mine && R.reach < reach[b] -> R.reach = reach[b] :: else fi
            :: else
            fi
        :: else
        fi;
done:   watched = 0; held = 0; step = 0; before = 0; first = 0; mine = 0; TIDY
    }
}

/* A repair's write: it watches the status, which must be as its last write left it. */
inline write() {
    any_server();
#ifdef NO_STEP
    if :: R.step / 16 != me -> goto done :: else fi;
#else
    if :: R.step != step -> goto done :: else fi;
#endif
#ifdef PROXY
    any_server();
    is_last = R.step != step;                          /* it finds out, and may die at once */
#ifndef NO_STEP_SUM
    if :: is_last -> R.damaged = true :: else fi;
#endif
#endif
    step++; R.step = step; R.open = false; R.whole = whole
}

inline go_on() { if :: is_last -> goto done :: else fi }

proctype Repair(byte me) {
    bit whole, is_last;
    byte step, holders, at, from, until, end;
    atomic {                                           /* 1: close */
        any_server();
        whole = R.whole || R.damaged; step = 16 * me;
        R.step = step; R.open = false; R.whole = whole; TIDY
    }
    atomic {                                           /* any holder may be taken for dead */
        any_server();
        if :: R.step != step -> goto done :: else fi;
        whole = whole || R.damaged; holders = R.holds; at = R.reach;
#ifndef NO_HOLDERS_REACH
        for (i : 0 .. BATCHES - 1) {
            if :: (holders & BIT(i)) && reach[i] < at -> at = reach[i] :: else fi
        }
#endif
        TIDY
    }
    from = changelog_end;
    until = ticket_end;
#ifndef NO_WAIT
    ALL_ENDED(tickets, until);                         /* 2: wait */
#endif
    end = changelog_end;
    ALL_ENDED(changelog, end);
    if
    :: atomic {
        whole -> write(); go_on();
        for (i : 0 .. SLOTS - 1) { R.value[i] = 0; R.lock[i] = false }
        R.holds = 0; R.damaged = false; holders = 0; at = 0; TIDY
    }
    :: else
    fi;
    do                                                 /* 3: replay */
    :: atomic {
        at < end && fate[changelog[at]] == COMMITTED ->
        write(); R.value[slot[changelog[at]]] = result[changelog[at]]; at++; go_on(); TIDY
    }
    :: atomic {                                        /* aborted, or removed by compaction */
        at < end && (fate[changelog[at]] == ABORTED ||
                     result[changelog[at]] < truth[slot[changelog[at]]]) -> at++
    }
    :: at >= end -> break
    od;
    atomic {                                           /* 4: open */
        whole = false; write();
        for (i : 0 .. BATCHES - 1) {
            if :: holders & BIT(i) -> R.lock[slot[i]] = false :: else fi
        }
        if :: R.holds != holders -> R.damaged = true :: else fi;
#ifndef NO_FORGETTING
        R.known = 0;
#endif
        R.holds = 0; R.checked = until; R.reach = from; R.open = true;
done:   whole = 0; is_last = 0; step = 0; holders = 0; at = 0; from = 0; until = 0; end = 0; TIDY
    }
}

proctype Fork() {
    atomic {
        forked = true;
        if
        :: redis[1].whole = true; redis[1].step = 1
        :: redis[1].open = redis[0].open; redis[1].whole = redis[0].whole;
            redis[1].damaged = redis[0].damaged; redis[1].step = redis[0].step;
            redis[1].holds = redis[0].holds; redis[1].known = redis[0].known;
            redis[1].checked = redis[0].checked; redis[1].reach = redis[0].reach;
            for (i : 0 .. SLOTS - 1) {
                redis[1].value[i] = redis[0].value[i]; redis[1].lock[i] = redis[0].lock[i]
            }
        fi;
        TIDY
    }
}

/* What one more batch would find on either server, if it ran from start to end at this moment. */
proctype Probe() {
    byte server;
    do
    :: d_step {
        for (server : 0 .. 1) {
            s = server; ok = R.open && !R.damaged; check(R.known, R.checked, ticket_end);
            for (i : 0 .. SLOTS - 1) { assert(!ok || R.lock[i] || R.value[i] == truth[i]) }
        }
        server = 0; TIDY
    }
    od
}

proctype TimeOut(byte b) {
    do
    :: atomic { result[b] && fate[b] == OPEN -> fate[b] = ABORTED }
    od
}

init {
    atomic {
        redis[0].open = true;
        for (i : 0 .. BATCHES - 1) { run Batch(i); run TimeOut(i) }
#if REPAIRS
        for (i : 1 .. REPAIRS) { run Repair(i) }
#endif
        run Fork(); run Probe(); TIDY
    }
}
