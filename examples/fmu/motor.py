"""A DC motor. To make Motor.fmu of it: pythonfmu build -f motor.py"""

from pythonfmu import (
    DefaultExperiment,
    Fmi2Causality,
    Fmi2Initial,
    Fmi2Slave,
    Fmi2Variability,
    Real,
)


class Motor(Fmi2Slave):
    default_experiment = DefaultExperiment(step_size=0.005)

    def __init__(self, **keys):
        super().__init__(**keys)
        self.u, self.phi, self.w, self.gain, self.lag = 0.0, 0.0, 0.0, 2.0, 0.2
        self.register_variable(Real("u", causality=Fmi2Causality.input))
        for name in ("phi", "w"):
            state = Real(name, causality=Fmi2Causality.output, initial=Fmi2Initial.exact)
            self.register_variable(state)
        for name in ("gain", "lag"):
            fixed = {"causality": Fmi2Causality.parameter, "variability": Fmi2Variability.fixed}
            self.register_variable(Real(name, **fixed))

    def do_step(self, current_time, step_size):
        self.phi += step_size * self.w
        self.w += step_size * (self.gain * self.u - self.w) / self.lag
        return True
