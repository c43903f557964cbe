"""Check convergence theory for distributed stochastic optimisation."""
