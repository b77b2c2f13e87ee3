"""FilterPy's Kalman filter. The matrices come as JSON, and the covariance goes back for a check."""

import json
import sys

import numpy as np
from filterpy.kalman import KalmanFilter
from scoring import call_time_s

given = {name: np.array(matrix) for name, matrix in json.loads(sys.argv[1]).items()}
kalman, measured = KalmanFilter(*given["H"].shape[::-1]), np.zeros(len(given["H"]))
vars(kalman).update(given)


def step():
    kalman.predict()
    kalman.update(measured)


print(json.dumps({"step_s": call_time_s(step, 500), "covariance": kalman.P.tolist()}))
