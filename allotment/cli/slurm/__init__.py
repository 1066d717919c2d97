"""`allot sbatch`: a Slurm script becomes an ordinary job, whose upload holds the script and `runtime`."""
