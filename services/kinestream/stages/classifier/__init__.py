"""The classifier scores each of the encoder's candidates with a spiking network, and publishes the gestures."""
