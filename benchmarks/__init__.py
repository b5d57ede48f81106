"""Timings of hvsarn beside stated baselines. `make bench` runs them all."""
