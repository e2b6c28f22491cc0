"""Many runs of one workload, in parallel, and how much they differ by chance."""
