"""The papers' claims as code: exact on small worlds, by Monte Carlo on the simulator."""
