"""A sweep as one Slurm job."""
