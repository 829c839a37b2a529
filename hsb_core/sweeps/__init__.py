"""Many runs: planning them, doing them here or on Slurm, and their table."""
