"""How the CPU computes: work shared among threads, and kernels that are applied to plain models from outside."""
