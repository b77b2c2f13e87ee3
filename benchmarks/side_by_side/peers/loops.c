/* rigloop's learners on `pendulum`, as one would write them in C for that task alone.
 *
 * Every size and constant is known at compile time, from task.h. The arithmetic and the random
 * numbers are rigloop's, so the benchmark can compare the steps and the cost.
 * Usage: loops pod|sarsa EPISODES. It prints the steps, the summed cost and the seconds.
 */
#define _POSIX_C_SOURCE 200809L
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "task.h"

enum { FIRST, RUNNING, OUT_OF_TIME, FAILED };
enum { ACTIONS = 2, TOP_COUNT = 32767 };

static uint64_t next_word(uint64_t *state) {
    uint64_t word = *state += 0x9E3779B97F4A7C15u;
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9u;
    word = (word ^ word >> 27) * 0x94D049BB133111EBu;
    return word ^ word >> 31;
}

static double uniform(uint64_t *state) {
    return (double)(next_word(state) & ((1ull << 53) - 1)) * 0x1p-53;
}

/* The plant. */

typedef struct { double position, velocity, angle, spin; } Pole;

static inline void accelerations(double force, double velocity, double angle, double spin,
                                 double *of_cart, double *of_pole) {
    const double mass = CART_MASS + POLE_MASS, moment = POLE_MASS * LENGTH;
    const double inertia = POLE_MASS * INERTIA_PER_MASS + moment * LENGTH;
    double square = angle * angle, fourth = square * square;
    double sine = 1 - square * (1. / 6) + fourth * (1. / 120 - square * (1. / 5040));
    double cosine = 1 - square * (1. / 2) + fourth * (1. / 24 - square * (1. / 720));
    sine += fourth * fourth * (1. / 362880 - square * (1. / 39916800));
    cosine += fourth * fourth * (1. / 40320 - square * (1. / 3628800) + fourth * (1. / 479001600));
    sine *= angle;
    double coupling = moment * cosine, torque = moment * GRAVITY * sine;
    double push = force - DAMPING * velocity - moment * spin * spin * sine;
    double inverse = 1 / (mass * inertia - coupling * coupling);
    *of_cart = (inertia * push + coupling * torque) * inverse;
    *of_pole = (coupling * push + mass * torque) * inverse;
}

static inline void advance(Pole *pole, double force) {
    const double step = PERIOD, half = step / 2, sixth = step / 6;
    double a1, a2, a3, a4, b1, b2, b3, b4, v1 = pole->velocity, w1 = pole->spin;
    accelerations(force, v1, pole->angle, w1, &a1, &b1);
    double v2 = v1 + half * a1, w2 = w1 + half * b1;
    accelerations(force, v2, pole->angle + half * w1, w2, &a2, &b2);
    double v3 = v1 + half * a2, w3 = w1 + half * b2;
    accelerations(force, v3, pole->angle + half * w2, w3, &a3, &b3);
    double v4 = v1 + step * a3, w4 = w1 + step * b3;
    accelerations(force, v4, pole->angle + step * w3, w4, &a4, &b4);
    pole->position += sixth * (v1 + 2 * (v2 + v3) + v4);
    pole->angle += sixth * (w1 + 2 * (w2 + w3) + w4);
    pole->velocity += sixth * (a1 + 2 * (a2 + a3) + a4);
    pole->spin += sixth * (b1 + 2 * (b2 + b3) + b4);
}

/* From signals to cells. */

static inline int quantise(float value, float low, float counts_per_unit) {
    float position = (value - low) * counts_per_unit;
    return !(position > 0) ? 0 : position >= TOP_COUNT ? TOP_COUNT : (int)position;
}

static inline int cell(int count, int start, int width, int size) {
    int found = count > start ? (count - start) / width : 0;
    return found < size ? found : size - 1;
}

static inline int pod_state(const int counts[2]) {
    return cell(counts[0], POD_START_0, POD_WIDTH_0, POD_SIZE_0) * POD_SIZE_1 +
           cell(counts[1], POD_START_1, POD_WIDTH_1, POD_SIZE_1);
}

/* POD. */

enum { STATES = POD_SIZE_0 * POD_SIZE_1, PAIRS = STATES * ACTIONS };

static struct {
    long tries[PAIRS], totals[PAIRS], successors[PAIRS][SLOTS], successor_tries[PAIRS][SLOTS];
    double reward_sums[PAIRS], successor_rewards[PAIRS][SLOTS], values[STATES + 1];
    int state, action;
    uint64_t random;
} pod = {.values[STATES] = -1};

static int pod_slot(int pair, int successor) {
    int slot, used = pod.totals[pair];
    for (slot = 0; slot < used; slot++)
        if (pod.successors[pair][slot] == successor) return slot;
    if (used < SLOTS) {
        pod.totals[pair]++;
    } else {
        long fewest = pod.tries[pair] + 1;
        for (int other = 0; other < used; other++)
            if (pod.successor_tries[pair][other] < fewest && pod.successors[pair][other] != STATES)
                slot = other, fewest = pod.successor_tries[pair][other];
    }
    pod.successors[pair][slot] = successor;
    pod.successor_tries[pair][slot] = 0;
    pod.successor_rewards[pair][slot] = 0;
    return slot;
}

static inline void pod_observe(const int counts[2], double cost, int status) {
    int state = status == FAILED ? STATES : pod_state(counts);
    if (status != FIRST) {
        double reward = -cost - (status == FAILED), value = -INFINITY;
        int first = pod.state * ACTIONS, pair = first + pod.action, slot = pod_slot(pair, state);
        pod.successor_tries[pair][slot]++;
        pod.successor_rewards[pair][slot] += reward;
        pod.tries[pair]++;
        pod.reward_sums[pair] += reward;
        for (pair = first; pair < first + ACTIONS; pair++) {
            if (!pod.tries[pair]) continue;
            double mean = pod.reward_sums[pair] / (pod.tries[pair] * pod.totals[pair]);
            if (mean > value) value = mean;
        }
        pod.values[pod.state] = value;
    }
    pod.state = state;
}

static inline int pod_act(void) {
    double best = -INFINITY;
    int tied = 0;
    for (int action = 0; action < ACTIONS; action++) {
        int pair = pod.state * ACTIONS + action;
        double worst = INFINITY, per_try = 1.0 / pod.tries[pair];
        for (int slot = 0; slot < pod.totals[pair]; slot++) {
            double outlook = pod.successor_rewards[pair][slot] * per_try +
                             pod.values[pod.successors[pair][slot]];
            if (outlook < worst) worst = outlook;
        }
        if (worst > best)
            best = worst, tied = 1, pod.action = action;
        else if (worst == best && (int)(uniform(&pod.random) * ++tied) == 0)
            pod.action = action;
    }
    return pod.action;
}

/* Tile-coded SARSA(lambda), which also learns each step's mirror image. */

enum { TILE_ROWS = TILE_SIZE_0 * TILE_SIZE_1 };

static struct {
    double weights[LAYERS * TILE_ROWS][ACTIONS], targets[TRACE_STEPS];
    double failure_value, last_value, last_cost;
    long visits[LAYERS * TILE_ROWS];
    int here[2 * LAYERS], places[TRACE_STEPS][2 * LAYERS], actions[TRACE_STEPS], oldest, waiting;
    uint64_t random;
} tiles;

static inline double tile_value(const int *rows, int action) {
    double total = 0;
    for (int layer = 0; layer < LAYERS; layer++) total += tiles.weights[rows[layer]][action];
    return total / LAYERS;
}

static inline void tile_learn(const int *place, int action, double target) {
    for (const int *rows = place; rows < place + 2 * LAYERS; rows += LAYERS) {
        double change = LEARNING_RATE * (target - tile_value(rows, action));
        for (int layer = 0; layer < LAYERS; layer++) {
            tiles.weights[rows[layer]][action] += change;
            tiles.visits[rows[layer]]++;
        }
        action = ACTIONS - 1 - action;
    }
}

static inline void add_to_returns(double backup, int keep) {
    double error = backup - tiles.last_value;
    int slot = (tiles.oldest + tiles.waiting) % TRACE_STEPS;
    for (int age = 0; age < tiles.waiting; age++, error *= TRACE_DECAY) {
        slot = (slot ? slot : TRACE_STEPS) - 1;
        tiles.targets[slot] += error;
    }
    for (; tiles.waiting > keep; tiles.waiting--) {
        slot = tiles.oldest;
        tile_learn(tiles.places[slot], tiles.actions[slot], tiles.targets[slot]);
        tiles.oldest = (slot + 1) % TRACE_STEPS;
    }
}

static inline void sarsa_observe(const int counts[2], double cost, int status) {
    for (int image = 0; image < 2; image++) {
        int first = image ? MIRROR_0 - counts[0] : counts[0];
        int second = image ? MIRROR_1 - counts[1] : counts[1];
        for (int layer = 0; layer < LAYERS; layer++)
            tiles.here[image * LAYERS + layer] =
                layer * TILE_ROWS +
                cell(first, TILE_STARTS_0[layer], TILE_WIDTH_0, TILE_SIZE_0) * TILE_SIZE_1 +
                cell(second, TILE_STARTS_1[layer], TILE_WIDTH_1, TILE_SIZE_1);
    }
    if (status == FIRST) {
        tiles.waiting = 0;
        return;
    }
    if (cost * HORIZON > tiles.failure_value) tiles.failure_value = cost * HORIZON;
    if (status != RUNNING) {
        double ahead = fmin(tile_value(tiles.here, 0), tile_value(tiles.here, 1));
        add_to_returns(cost + DISCOUNT * (status == FAILED ? tiles.failure_value : ahead), 0);
    }
    tiles.last_cost = cost;
}

static inline int sarsa_act(void) {
    double values[ACTIONS] = {tile_value(tiles.here, 0), tile_value(tiles.here, 1)};
    int action = values[1] < values[0];
    if (uniform(&tiles.random) < EXPLORATION) action = (int)(uniform(&tiles.random) * ACTIONS);
    if (tiles.waiting) add_to_returns(tiles.last_cost + DISCOUNT * values[action], TRACE_STEPS - 1);
    int slot = (tiles.oldest + tiles.waiting++) % TRACE_STEPS;
    memcpy(tiles.places[slot], tiles.here, sizeof tiles.here);
    tiles.actions[slot] = action;
    tiles.targets[slot] = tiles.last_value = values[action];
    return action;
}

/* The episode loop, once for each agent. */

static long steps;
static double cost_total;

#define EPISODES(agent)                                                                      \
    static void run_##agent(long episodes) {                                                 \
        for (long episode = 0; episode < episodes; episode++) {                              \
            uint64_t random = SEED;                                                          \
            random = next_word(&random) ^ (uint64_t)episode;                                 \
            random = next_word(&random);                                                     \
            Pole pole = {.angle = START_LOW + (START_HIGH - START_LOW) * uniform(&random)};  \
            int counts[2] = {0, 0}, status = FIRST, step = 0;                                \
            double sum = 0;                                                                  \
            for (;; step++) {                                                                \
                float angle = (float)pole.angle, spin = (float)pole.spin;                    \
                double cost = fabs(angle * PER_SCALE);                                       \
                if (step) {                                                                  \
                    sum += cost;                                                             \
                    status = fabsf(angle) > LIMIT ? FAILED                                   \
                             : step == MAX_STEPS  ? OUT_OF_TIME : RUNNING;                   \
                }                                                                            \
                if (status != FAILED) counts[0] = quantise(angle, LOW_0, PER_UNIT_0);        \
                counts[1] = quantise(spin, LOW_1, PER_UNIT_1);                               \
                agent##_observe(counts, cost, status);                                       \
                if (status > RUNNING) break;                                                 \
                advance(&pole, agent##_act() ? FORCE : -FORCE);                              \
            }                                                                                \
            steps += step;                                                                   \
            cost_total += sum / step;                                                        \
        }                                                                                    \
    }

EPISODES(pod)
EPISODES(sarsa)

int main(int count, char **words) {
    if (count != 3) return 2;
    struct timespec start, end;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &start);
    (!strcmp(words[1], "pod") ? run_pod : run_sarsa)(atol(words[2]));
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &end);
    printf("%ld %.17g %.9f\n", steps, cost_total,
           (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) / 1e9);
    return 0;
}
