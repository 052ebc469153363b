/* Two fleets on one API server, in simulated time. */
#include <stdio.h>

#include "coordinator/core/ownership.h"
#include "tests/unit/unit.h"

#define TURN ((millis)100)

struct fleet {
    struct ownership ownership;
    struct lease lease; /* its own */
    uint64_t term, terms;
    bool runs;
    millis grants_end;
};

static struct fleet fleets[2];
static struct lease owner;
static int versions;
static millis now;
static bool is_down;
static uint64_t dice;

static int roll(int sides)
{
    dice = hash_number(dice, 1);
    return (int)((dice >> 33) % (uint64_t)sides);
}

static void store(struct lease *lease, const char *holder)
{
    copy_printable(lease->holder, sizeof lease->holder, holder);
    snprintf(lease->version, sizeof lease->version, "%d", ++versions);
}

static void start(int i)
{
    fleets[i].ownership = ownership_start(i ? "second" : "first");
    fleets[i].runs = true;
    fleets[i].term = ++fleets[i].terms;
    store(&fleets[i].lease, "leader");
}

static int set_up(void **state)
{
    memset(fleets, 0, sizeof fleets);
    owner = (struct lease){ 0 };
    now = HOURS;
    is_down = false;
    return 0;
}

static void answer(struct fleet *fleet, const struct fleet *other)
{
    struct ownership *ownership = &fleet->ownership;
    const struct lease *lease = ownership->in_flight == READ_RIVAL ? &other->lease : &owner;
    enum lease_outcome outcome = is_down ? LEASE_FAILED : *lease->version ? LEASE_OK : LEASE_ABSENT;
    if (ownership->in_flight == WRITE_OWNER && !is_down) {
        outcome = *owner.version && !equal(owner.version, ownership->seen.version) ? LEASE_CONFLICT
                                                                                   : LEASE_OK;
        if (outcome == LEASE_OK)
            store(&owner, ownership->fleet);
    }
    ownership_replied(ownership, now, outcome, lease);
}

static bool grants(int i)
{
    return fleets[i].runs && fleets[i].term && fleets[i].ownership.owned_term == fleets[i].term;
}

/* Requests take a random time, so that those of the two fleets cross. */
static void run(millis duration)
{
    for (millis end = now + duration; now < end; now += TURN) {
        for (int i = 0; i < 2; i++) {
            struct fleet *fleet = &fleets[i];
            if (!fleet->runs)
                continue;
            if (fleet->term && !is_down && now % SECONDS == 0)
                store(&fleet->lease, "leader");
            if (fleet->ownership.in_flight && !roll(3))
                answer(fleet, &fleets[!i]);
            ownership_next(&fleet->ownership, now, fleet->term);
            if (grants(i) && !is_down)
                fleet->grants_end = now + LEASE_DURATION + GRANT_DURATION;
        }
        assert_false(now < fleets[0].grants_end && now < fleets[1].grants_end);
    }
}

static void of_two_that_start_together_one_wins_and_the_other_names_it(void **state)
{
    for (int round = 0; round < 50; round++) {
        set_up(state);
        start(0);
        start(1);
        run(5 * MINUTES);
        assert_true(grants(0) != grants(1));
        assert_string_equal(fleets[grants(0)].ownership.rival, owner.holder);
    }
}

static void a_fleet_that_has_gone_is_succeeded_and_gives_way_on_its_return(void **state)
{
    start(0);
    run(10 * SECONDS);
    start(1);
    fleets[0].runs = false;
    fleets[0].lease = (struct lease){ 0 }; /* its namespace is deleted */
    run(ABANDONED_AFTER + 20 * SECONDS);
    assert_true(grants(1));
    start(0);
    run(5 * MINUTES);
    assert_true(grants(1) && !grants(0));
}

static void a_standby_takes_nothing_over(void **state)
{
    start(0);
    run(10 * SECONDS);
    fleets[0].runs = false;
    start(1);
    fleets[1].term = 0;
    run(5 * MINUTES);
    assert_string_equal(owner.holder, "first");
    assert_string_equal(fleets[1].ownership.rival, "first");
}

static void neither_an_outage_nor_a_deleted_lease_changes_the_owner(void **state)
{
    start(0);
    run(10 * SECONDS);
    start(1);
    for (int round = 0; round < 20; round++) {
        run(10 * SECONDS);
        is_down = true;
        run(2 * MINUTES);
        is_down = false;
        run(10 * SECONDS);
        owner = (struct lease){ 0 };
        run(MINUTES);
        assert_true(grants(0));
        assert_string_equal(owner.holder, "first");
    }
}

static void a_return_at_the_moment_of_a_takeover_leaves_one_owner(void **state)
{
    int taken = 0, rounds = 0;
    for (millis away = 29 * SECONDS; away < 39 * SECONDS; away += TURN / 4, rounds++) {
        set_up(state);
        start(0);
        run(10 * SECONDS);
        start(1);
        fleets[0].runs = false;
        run(away);
        start(0);
        run(MINUTES);
        assert_true(grants(0) != grants(1));
        taken += grants(1);
    }
    assert_in_range(taken, 1, rounds - 1);
}

#define TEST(name) cmocka_unit_test_setup(name, set_up)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(of_two_that_start_together_one_wins_and_the_other_names_it),
        TEST(a_fleet_that_has_gone_is_succeeded_and_gives_way_on_its_return),
        TEST(a_standby_takes_nothing_over),
        TEST(neither_an_outage_nor_a_deleted_lease_changes_the_owner),
        TEST(a_return_at_the_moment_of_a_takeover_leaves_one_owner),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
