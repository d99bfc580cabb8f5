"""How the posterior is computed: kernels, conditionals, PyMC steps, tuning and running chains."""
