"""The encoder finds candidate gestures in continuous streams, and sends each one on as a volley of spikes."""
