"""Ray: the executor actors, the scheduler and the aggregator."""
