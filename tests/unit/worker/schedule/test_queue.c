#include "tests/unit/dice.h"
#include "tests/unit/unit.h"
#include "worker/schedule/queue.h"

#define TICKETS 100

/* Tickets below 90 are in the busy lane, and the rest in the quiet one. */
static struct queue queue;
static struct lane busy, quiet;
static struct ticket tickets[TICKETS];

static int reset(void **state)
{
    queue_free(&queue);
    busy = quiet = (struct lane){ 0 };
    for (int i = 0; i < TICKETS; i++)
        tickets[i] = (struct ticket){ .lane = i < 90 ? &busy : &quiet };
    return 0;
}

static void add(int ticket, enum urgency urgency)
{
    queue_add(&queue, &tickets[ticket], urgency, 0);
}

static int take(millis now)
{
    struct ticket *ticket = queue_take(&queue, now);
    return ticket ? (int)(ticket - tickets) : -1;
}

static void assert_drains_as(const char *expected)
{
    auto_buffer order = { 0 };
    for (int ticket; (ticket = take(0)) >= 0;)
        buffer_printf(&order, "%s%d", order.length ? " " : "", ticket);
    assert_string_equal(buffer_text(&order), expected);
}

static void a_ticket_is_due_once_at_its_highest_urgency(void **state)
{
    add(1, URGENCY_NEW);
    add(2, URGENCY_ROUTINE);
    add(2, URGENCY_UNDER_WAY);
    add(2, URGENCY_ROUTINE);
    add(1, URGENCY_NEW);
    assert_int_equal(queue.depth, 2);
    assert_int_equal(queue.adds, 2);
    assert_drains_as("2 1");
    assert_int_equal(queue_next_at(&queue), NEVER);
}

static void namespaces_take_turns(void **state)
{
    for (int i = 0; i < 5; i++)
        add(i, URGENCY_UNDER_WAY);
    add(90, URGENCY_NEW);
    add(91, URGENCY_NEW);
    assert_drains_as("0 90 1 91 2 3 4");
}

static void changes_go_first_but_do_not_starve_routine_work(void **state)
{
    add(90, URGENCY_ROUTINE);
    add(20, URGENCY_ROUTINE);
    for (int i = 0; i < 10; i++)
        add(i, URGENCY_NEW);
    assert_drains_as("0 1 2 3 4 5 6 90 7 8 9 20");
}

static void a_held_ticket_stays_due(void **state)
{
    add(1, URGENCY_NEW);
    queue_hold(&queue, &tickets[1], true);
    queue_hold(&queue, &tickets[2], true);
    add(2, URGENCY_UNDER_WAY);
    assert_int_equal(queue_next_at(&queue), NEVER);
    assert_drains_as("");
    queue_hold(&queue, &tickets[1], false);
    queue_hold(&queue, &tickets[2], false);
    assert_int_equal(queue_next_at(&queue), 0);
    assert_drains_as("2 1");
}

static void a_stalled_lane_holds_up_no_other(void **state)
{
    add(1, URGENCY_UNDER_WAY);
    queue_stall(&queue, &busy, true);
    add(2, URGENCY_ROUTINE);
    add(90, URGENCY_ROUTINE);
    assert_drains_as("90");
    assert_int_equal(queue_next_at(&queue), NEVER);
    queue_stall(&queue, &busy, false);
    assert_drains_as("1 2");
}

static void a_forgotten_ticket_loses_its_turn_and_timer(void **state)
{
    add(1, URGENCY_NEW);
    queue_wake_at(&queue, &tickets[1], 5);
    queue_forget(&queue, &tickets[1]);
    assert_int_equal(take(10), -1);
    assert_int_equal(queue.depth, 0);
}

static void timers_fire_at_their_latest_setting(void **state)
{
    millis wanted[TICKETS];
    for (int i = 0; i < TICKETS; i++)
        wanted[i] = NEVER;
    uint64_t seed = 1;
    int fired = 0;
    for (millis now = 0; now < 5000; now++) {
        int chosen = roll(&seed, TICKETS);
        wanted[chosen] = roll(&seed, 5) ? now + roll(&seed, 200) : NEVER;
        queue_wake_at(&queue, &tickets[chosen], wanted[chosen]);
        for (int ticket; (ticket = take(now)) >= 0; fired++) {
            assert_int_equal(wanted[ticket], now);
            wanted[ticket] = NEVER;
        }
        millis earliest = NEVER;
        for (int i = 0; i < TICKETS; i++)
            earliest = MIN(earliest, wanted[i]);
        assert_true(earliest > now);
        assert_int_equal(queue_next_at(&queue), earliest);
    }
    assert_true(fired > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_ticket_is_due_once_at_its_highest_urgency, reset),
        cmocka_unit_test_setup(namespaces_take_turns, reset),
        cmocka_unit_test_setup(changes_go_first_but_do_not_starve_routine_work, reset),
        cmocka_unit_test_setup(a_held_ticket_stays_due, reset),
        cmocka_unit_test_setup(a_stalled_lane_holds_up_no_other, reset),
        cmocka_unit_test_setup(a_forgotten_ticket_loses_its_turn_and_timer, reset),
        cmocka_unit_test_setup(timers_fire_at_their_latest_setting, reset),
    };
    return cmocka_run_group_tests(tests, NULL, reset);
}
