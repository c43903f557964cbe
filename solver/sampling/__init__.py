"""Monte Carlo: Algorithm 1 as a compiled kernel, on threads and on MPI."""
