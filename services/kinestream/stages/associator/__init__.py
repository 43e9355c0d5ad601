"""The associator recalls the facts that go with a recognized object or movement, from a spiking associative memory.

`bam.py` is the memory, for any binary patterns. `memory.py` stores facts in two such memories, and `stage.py` cues
them with each recognition.
"""
