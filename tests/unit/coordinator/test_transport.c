/* A coordinator on a real listener, and real peers, all on loopback. */
#include "drover/transport.h"

#include <zmq.h>

#include "coordinator/core/coordinator.h"
#include "drover/loop.h"
#include "tests/unit/unit.h"

#define PATIENCE (60 * SECONDS)

static struct fleet_keys keys;
static struct coordinator *coordinator;
static struct channel *listener;
static int port, frames_heard;

static void stop_loop(void *unused)
{
    loop_stop();
}

static void run_for(millis duration)
{
    struct timer *timer = timer_new(stop_loop, NULL);
    timer_start(timer, duration);
    loop_run();
    timer_free(timer);
}

static bool keep_waiting(bool done, millis give_up_at)
{
    assert_true(done || clock_now() < give_up_at);
    return !done;
}

#define run_until(condition)                                                                       \
    for (millis give_up_at_ = clock_now() + PATIENCE; keep_waiting(condition, give_up_at_);)       \
    run_for(5)

static void on_frame(void *data, uint64_t route, struct span frame)
{
    frames_heard++;
    coordinator_received(coordinator, clock_now(), route, frame);
}

static void send_frame(void *data, uint64_t route, struct span frame)
{
    channel_send(listener, route, frame);
}

static int set_up(void **state)
{
    keys = keys_generate();
    port = frames_heard = 0;
    coordinator = coordinator_new(&(struct coordinator_io){ send_frame }, "c", "c:1", 1);
    listener = channel_new(on_frame, NULL);
    return !channel_listen(listener, "127.0.0.1", &port, &keys, &(struct error){ 0 });
}

static int tear_down(void **state)
{
    channel_free(listener);
    coordinator_free(coordinator);
    return 0;
}

static void count_answer(void *answers, uint64_t route, struct span frame)
{
    ++*(int *)answers;
}

static struct channel *dial(const struct fleet_keys *with, int *answers)
{
    struct channel *peer = channel_new(count_answer, answers);
    auto_free char *address = format("127.0.0.1:%d", port);
    assert_true(channel_dial(peer, address, with, &(struct error){ 0 }));
    return peer;
}

/* A standby answers each with a goodbye. */
static struct buffer heartbeat(void)
{
    struct buffer frame = { 0 };
    message_encode(&(struct message){ MESSAGE_HEARTBEAT, .heartbeat.identity = "w" }, &frame);
    return frame;
}

static void test_a_peer_without_the_key_gets_nothing(void **state)
{
    auto_buffer frame = heartbeat();
    struct fleet_keys half_known = { keys.coordinator, keys_generate().worker };
    struct fleet_keys unknown = keys_generate();
    int answers[3] = { 0 };
    struct channel *peers[] = { dial(&half_known, &answers[0]), dial(&unknown, &answers[1]),
                                dial(&keys, &answers[2]) };

    void *context = zmq_ctx_new(), *plain = zmq_socket(context, ZMQ_DEALER);
    auto_free char *endpoint = format("tcp://127.0.0.1:%d", port);
    zmq_setsockopt(plain, ZMQ_LINGER, &(int){ 0 }, sizeof(int));
    assert_int_equal(zmq_connect(plain, endpoint), 0);
    assert_int_equal(zmq_send(plain, frame.data, frame.length, ZMQ_DONTWAIT), frame.length);
    for (size_t i = 0; i < ARRAY_LEN(peers); i++)
        channel_send(peers[i], 0, buffer_span(&frame));

    run_until(answers[2] == 1 && channel_refusals(listener) > 0);
    run_for(300);
    assert_int_equal(frames_heard, 1);
    assert_int_equal(answers[0] + answers[1], 0);
    assert_int_equal(zmq_recv(plain, frame.data, frame.length, ZMQ_DONTWAIT), -1);

    zmq_close(plain);
    zmq_ctx_term(context);
    for (size_t i = 0; i < ARRAY_LEN(peers); i++)
        channel_free(peers[i]);
}

static void test_bad_frames_are_counted_and_stop_nothing(void **state)
{
    int answers = 0;
    struct channel *peer = dial(&keys, &answers);
    auto_buffer sound = heartbeat();
    auto_buffer grant = { 0 };
    message_encode(&(struct message){ MESSAGE_GRANT }, &grant);
    auto_free char *huge = xcalloc(1, FRAME_MAX + 1);

    channel_send(peer, 0, span_of(""));
    channel_send(peer, 0, (struct span){ sound.data, sound.length - 1 });
    channel_send(peer, 0, buffer_span(&grant)); /* well-formed, but not a worker's to send */
    grant.data[0] = WIRE_VERSION + 1;
    channel_send(peer, 0, buffer_span(&grant));
    channel_send(peer, 0, (struct span){ huge, FRAME_MAX + 1 });
    channel_send(peer, 0, buffer_span(&sound));

    run_until(answers == 1);
    const uint64_t *dropped = coordinator_counts(coordinator)->dropped;
    assert_int_equal(dropped[FRAME_MALFORMED], 3);
    assert_int_equal(dropped[FRAME_VERSION], 1);
    assert_int_equal(dropped[FRAME_OVERSIZED], 1);
    channel_free(peer);
}

static void test_new_keys_shut_out_the_old(void **state)
{
    auto_buffer frame = heartbeat();
    int old_answers = 0, new_answers = 0;
    struct channel *old = dial(&keys, &old_answers);
    channel_send(old, 0, buffer_span(&frame));
    run_until(old_answers == 1);

    keys.worker = keys_generate().worker;
    assert_true(channel_listen(listener, "127.0.0.1", &port, &keys, &(struct error){ 0 }));
    struct channel *new = dial(&keys, &new_answers);
    channel_send(old, 0, buffer_span(&frame));
    channel_send(new, 0, buffer_span(&frame));
    run_until(new_answers == 1 && channel_refusals(listener) > 0);
    assert_int_equal(frames_heard, 2);
    channel_free(old);
    channel_free(new);
}

static void test_a_busy_port_is_named(void **state)
{
    struct channel *second = channel_new(on_frame, NULL);
    struct error error;
    assert_false(channel_listen(second, "127.0.0.1", &port, &keys, &error));
    assert_contains(error.text, "already in use");
    channel_free(second);
}

static void test_the_secret(void **state)
{
    auto_free char *text = keys_secret_text(&keys);
    struct fleet_keys parsed;
    struct error error;
    assert_true(keys_parse(span_of(text), &parsed, &error));
    assert_true(keys_equal(&keys, &parsed));

    const char *const damage[][2] = { { "version", "Mg==" },
                                      { "coordinator", "c2hvcnQ=" },
                                      { "worker", "!" } };
    for (size_t i = 0; i < ARRAY_LEN(damage); i++) {
        json_auto_t *secret = json_parse(span_of(text), NULL);
        json_put(secret, json_string(damage[i][1]), "data", damage[i][0]);
        auto_free char *damaged = json_text(secret);
        assert_false(keys_parse(span_of(damaged), &parsed, &error));
        assert_contains(error.text, damage[i][0]);
    }
}

int main(void)
{
#define wire_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        wire_test(test_a_peer_without_the_key_gets_nothing),
        wire_test(test_bad_frames_are_counted_and_stop_nothing),
        wire_test(test_new_keys_shut_out_the_old),
        wire_test(test_a_busy_port_is_named),
        wire_test(test_the_secret),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    loop_close();
    return failures;
}
