"""The spike code that services share, and the neuron that reads it.

A *volley* is one spike from each neuron of a population. Each fires at one of two times, so a volley is a bit vector.
"""
