# So that a scaler follows its Deployment's new name.
nameReference:
  - kind: Deployment
    fieldSpecs:
      - {kind: ScaledObject, path: spec/scaleTargetRef/name}
