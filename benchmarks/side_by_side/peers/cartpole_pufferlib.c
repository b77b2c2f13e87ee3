/* Steps PufferLib's CartPole under the rule, as its own vec_step does but with no Python between.
 * Usage: cartpole ENVIRONMENTS STEPS. It prints the CPU seconds of a step, and the mean episode. */
#include "cartpole.h"

int main(int count, char **words) {
    if (count != 3) return 2;
    const long size = atol(words[1]), rounds = atol(words[2]) / size;
    Cartpole *all = calloc(size, sizeof *all);
    float *seen = calloc(4 * size, sizeof *seen), *actions = calloc(size, sizeof *actions);
    float *rewards = calloc(size, sizeof *rewards);
    unsigned char *ends = calloc(size, 1);
    for (long i = 0; i < size; i++) {
        all[i] = (Cartpole){
            .observations = seen + 4 * i, .actions = actions + i,
            .rewards = rewards + i, .terminals = ends + i};
        c_reset(all + i);
    }
    const clock_t start = clock();
    for (long round = 0; round < rounds; round++) {
        for (long i = 0; i < size; i++) actions[i] = seen[4 * i + 2] + 0.25f * seen[4 * i + 3] > 0;
        for (long i = 0; i < size; i++) c_step(all + i);
    }
    const double took_s = (double)(clock() - start) / CLOCKS_PER_SEC;
    printf("%g %g\n", took_s / (rounds * size), all->log.episode_length / all->log.n);
    return 0;
}
