"""How clients reach a running system, through Kafka or a gateway: publishing, subscribing and reading back."""
