resources: [../service, scaler.yaml]
configurations: [references.yaml]
