"""A scheduler with other process noise than it learned with."""


def with_other_noise(task, agent, seed, episodes):
    """By the factor on W: its outcomes, and those of thresholds that are tuned for that noise."""
    outcomes = {}
    for factor in 0.3, 3:
        plant = task.file.plant | {"W_scale": factor}
        retuned = task.changed(plant=plant, baseline={"kind": "thresholds"})
        agents = agent, retuned.baseline.agent
        outcomes[f"{factor} W"] = [retuned.simulator(seed).run(it, episodes) for it in agents]
    return outcomes


def cost_ratios(outcomes):
    return {
        name: ours.cost.mean() / theirs.cost.mean() for name, (ours, theirs) in outcomes.items()
    }
