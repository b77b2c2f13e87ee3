/* A tracker's firmware. The exported header holds the Kalman filter, and says when to wake the GPS.
 *
 *   rigloop train gps.toml && rigloop export gps.policy -o gps.h
 *   cc tracker.c -lm -o tracker && ./tracker [PERIOD]
 *
 * With PERIOD it wakes at that fixed period instead. The animal and the GPS are simulated. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "animal.h"
#include "gps.h"

#define STEPS 1000000L
#define FIX_COST 5000.0 /* as in gps.toml */

int main(int argc, char **argv) {
    long period = argc > 1 ? atol(argv[1]) : 0, wakes = 0;
    double squared_error = 0, claimed = 0;
    gps_filter filter;
    gps_filter_reset(&filter, NULL);

    for (long step = 0; step < STEPS; step++) {
        int wake = period > 0 ? step % period == 0 : gps_filter_schedule(&filter) != 0;
        float fix[2];
        if (wake && read_gps(fix)) gps_filter_update_gps(&filter, fix);

        wakes += wake;
        squared_error += squared_distance(filter.x[gps_filter_state_east], filter.x[gps_filter_state_north]);
        claimed += gps_filter_variance(&filter, gps_filter_state_east);
        claimed += gps_filter_variance(&filter, gps_filter_state_north);

        gps_filter_predict(&filter);
        wait_a_second();
    }
    printf("woke every %.1f s; RMS error %.1f m, and the filter claims %.1f m; cost %.1f\n",
           (double)STEPS / (double)wakes, sqrt(squared_error / STEPS), sqrt(claimed / STEPS),
           (squared_error + FIX_COST * (double)wakes) / STEPS);
    return gps_filter_failed(&filter);
}
