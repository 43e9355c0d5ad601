asyncapi: 3.0.0
info:
  title: Kinestream
  version: '1'
  license:
    name: Apache-2.0
defaultContentType: application/json
servers:
  local:
    host: 127.0.0.1:9092
    protocol: kafka
channels:
  trajectories:
    address: kinestream.trajectories
    messages:
      Points:
        payload:
          $ref: '#/components/schemas/Points'
        bindings:
          kafka:
            key:
              type: string
              description: The stream id
    bindings:
      kafka:
        partitions: 8
        topicConfiguration:
          cleanup.policy:
          - delete
          retention.ms: 604800000
  frames:
    address: kinestream.frames
    messages:
      Frame:
        payload:
          type: string
          format: binary
          description: A JPEG or PNG file
        bindings:
          kafka:
            key:
              type: string
              description: The stream id
        contentType: image/jpeg
        headers:
          type: object
          properties:
            t:
              type: string
              description: Seconds, from any origin. If absent, the record's time.
            time_unit:
              type: string
              description: s, ms, us or ns. Overrides the stream's setting.
            end:
              type: string
              description: true on the last frame of a run
    bindings:
      kafka:
        partitions: 8
        topicConfiguration:
          cleanup.policy:
          - delete
          retention.ms: 3600000
          retention.bytes: 8589934592
  movements:
    address: kinestream.movements
    messages:
      Movements:
        payload:
          $ref: '#/components/schemas/Movements'
        bindings:
          kafka:
            key:
              type: string
              description: The stream id
    bindings:
      kafka:
        partitions: 8
        topicConfiguration:
          cleanup.policy:
          - delete
          retention.ms: 604800000
  spikes:
    address: kinestream.spikes
    messages:
      Spikes:
        payload:
          $ref: '#/components/schemas/Spikes'
        bindings:
          kafka:
            key:
              type: string
              description: The stream id
        headers:
          type: object
          properties:
            kinestream_origin:
              type: string
              description: service/partition/offset/index/received_ms
    bindings:
      kafka:
        partitions: 8
        topicConfiguration:
          cleanup.policy:
          - delete
          retention.ms: 604800000
  recognitions:
    address: kinestream.recognitions
    messages:
      Recognition:
        payload:
          $ref: '#/components/schemas/Recognition'
        bindings:
          kafka:
            key:
              type: string
              description: The stream id
        headers:
          type: object
          properties:
            content-type:
              type: string
              description: application/json
            ce_specversion:
              type: string
              description: '1.0'
            ce_id:
              type: string
              description: The event's id
            ce_type:
              type: string
              description: kinestream.recognition.<kind>
            ce_source:
              type: string
              description: /kinestream/streams/<stream>
            ce_subject:
              type: string
              description: The label
            ce_time:
              type: string
              description: '`received`, as an RFC 3339 date'
    bindings:
      kafka:
        partitions: 8
        topicConfiguration:
          cleanup.policy:
          - delete
          retention.ms: 2592000000
  associations:
    address: kinestream.associations
    messages:
      Association:
        payload:
          $ref: '#/components/schemas/Association'
        bindings:
          kafka:
            key:
              type: string
              description: The stream id
        headers:
          type: object
          properties:
            content-type:
              type: string
              description: application/json
            ce_specversion:
              type: string
              description: '1.0'
            ce_id:
              type: string
              description: The event's id
            ce_type:
              type: string
              description: kinestream.association.<direction>
            ce_source:
              type: string
              description: /kinestream/streams/<stream>
            ce_subject:
              type: string
              description: The first object recalled
            ce_time:
              type: string
              description: '`received`, as an RFC 3339 date'
    bindings:
      kafka:
        partitions: 8
        topicConfiguration:
          cleanup.policy:
          - delete
          retention.ms: 2592000000
  dead-letters:
    address: kinestream.dead-letters
    messages:
      DeadLetter:
        payload:
          $ref: '#/components/schemas/DeadLetter'
        bindings:
          kafka:
            key:
              type: string
              description: The stream id
    bindings:
      kafka:
        partitions: 8
        topicConfiguration:
          cleanup.policy:
          - delete
          retention.ms: 2592000000
  library:
    address: kinestream.library
    messages:
      Commit:
        payload:
          $ref: '#/components/schemas/Commit'
        bindings:
          kafka:
            key:
              type: string
              description: commit/<change>
    bindings:
      kafka:
        partitions: 1
        topicConfiguration:
          cleanup.policy:
          - compact
operations:
  trajectories:
    action: receive
    channel:
      $ref: '#/channels/trajectories'
    messages:
    - $ref: '#/channels/trajectories/messages/Points'
  frames:
    action: receive
    channel:
      $ref: '#/channels/frames'
    messages:
    - $ref: '#/channels/frames/messages/Frame'
  movements:
    action: send
    channel:
      $ref: '#/channels/movements'
    messages:
    - $ref: '#/channels/movements/messages/Movements'
  spikes:
    action: send
    channel:
      $ref: '#/channels/spikes'
    messages:
    - $ref: '#/channels/spikes/messages/Spikes'
  recognitions:
    action: send
    channel:
      $ref: '#/channels/recognitions'
    messages:
    - $ref: '#/channels/recognitions/messages/Recognition'
  associations:
    action: send
    channel:
      $ref: '#/channels/associations'
    messages:
    - $ref: '#/channels/associations/messages/Association'
  dead-letters:
    action: send
    channel:
      $ref: '#/channels/dead-letters'
    messages:
    - $ref: '#/channels/dead-letters/messages/DeadLetter'
  library:
    action: receive
    channel:
      $ref: '#/channels/library'
    messages:
    - $ref: '#/channels/library/messages/Commit'
components:
  schemas:
    Points:
      description: One point of a stream, or several as columns. y points up. A null
        or NaN coordinate means lost.
      properties:
        t:
          anyOf:
          - type: number
          - items:
              type: number
            type: array
          - type: 'null'
          description: Seconds, from any origin; also read from `time` or `timestamp`.
            A lone point with none takes the record's time.
          title: T
        x:
          anyOf:
          - type: number
          - items:
              anyOf:
              - type: number
              - type: 'null'
            type: array
          - type: 'null'
          title: X
        y:
          anyOf:
          - type: number
          - items:
              anyOf:
              - type: number
              - type: 'null'
            type: array
          - type: 'null'
          title: Y
        z:
          anyOf:
          - type: number
          - items:
              anyOf:
              - type: number
              - type: 'null'
            type: array
          - type: 'null'
          title: Z
        stroke:
          anyOf:
          - type: integer
          - items:
              type: integer
            type: array
          - type: 'null'
          description: A new number means that the pen was lifted. One for all, or
            each.
          title: Stroke
        end:
          default: false
          description: This run is over. May be sent with no point.
          title: End
          type: boolean
        silent:
          default: false
          description: The sensor has stopped for now, but its run goes on. May be
            sent with no point.
          title: Silent
          type: boolean
        time_unit:
          anyOf:
          - enum:
            - s
            - ms
            - us
            - ns
            type: string
          - type: 'null'
          default: null
          description: Overrides the stream's setting.
          title: Time Unit
      title: Points
      type: object
    Movements:
      description: A label for each point of one `trajectories` record.
      properties:
        stream:
          title: Stream
          type: string
        t:
          description: Seconds
          items:
            type: number
          title: T
          type: array
        labels:
          description: S, U, L, R, D or N, or a label from the library's own table
          items:
            type: string
          title: Labels
          type: array
        start:
          anyOf:
          - maxItems: 2
            minItems: 2
            items:
            - type: number
            - type: number
            type: array
          - type: 'null'
          default: null
          description: x and y of the first S, if any
          title: Start
        restarts:
          anyOf:
          - items:
              maxItems: 2
              minItems: 2
              items:
              - type: number
              - type: number
              type: array
            type: array
          - type: 'null'
          default: null
          description: x and y of each further S
          title: Restarts
      required:
      - stream
      - t
      - labels
      title: Movements
      type: object
    Candidate:
      description: A stretch of a stream that may be a gesture. Its `volley` is a
        binary feature vector, in XOR-phase code.
      properties:
        start:
          maximum: 100000000000.0
          minimum: -100000000000.0
          title: Start
          type: number
        end:
          maximum: 100000000000.0
          minimum: -100000000000.0
          title: End
          type: number
        volley:
          description: 'A bit for each neuron, highest first: 1 fires at its peak,
            0 its trough'
          format: base64url
          title: Volley
          type: string
      required:
      - start
      - end
      - volley
      title: Candidate
      type: object
    Spikes:
      description: Candidate gestures, in order of their ends, and how far the stream
        has been searched.
      properties:
        stream:
          title: Stream
          type: string
        run:
          description: Counts the stream's ends and clock restarts
          title: Run
          type: integer
        code:
          description: The version of the neuron layout
          title: Code
          type: integer
        dimensions:
          enum:
          - 2
          - 3
          title: Dimensions
          type: integer
        candidates:
          items:
            $ref: '#/components/schemas/Candidate'
          title: Candidates
          type: array
        until:
          description: No later candidate ends before this time
          maximum: 100000000000.0
          minimum: -100000000000.0
          title: Until
          type: number
        settled:
          default: false
          description: 'The path ended, broke or fell silent: decide now'
          title: Settled
          type: boolean
      required:
      - stream
      - run
      - code
      - dimensions
      - until
      title: Spikes
      type: object
    Box:
      description: A bounding box, in fractions of the frame's width and height, measured
        from the frame's top left corner.
      properties:
        left:
          title: Left
          type: number
        top:
          title: Top
          type: number
        width:
          title: Width
          type: number
        height:
          title: Height
          type: number
      required:
      - left
      - top
      - width
      - height
      title: Box
      type: object
    Recognition:
      description: Something taught, or an object, was seen in a stream. It may be
        delivered twice, with the same id.
      properties:
        id:
          description: A hash of the stream, its run, the kind, start and end
          title: Id
          type: string
        stream:
          title: Stream
          type: string
        kind:
          enum:
          - gesture
          - action
          - object
          title: Kind
          type: string
        label:
          title: Label
          type: string
        score:
          description: 'Absolute: low when nothing fits'
          maximum: 1
          minimum: 0
          title: Score
          type: number
        start:
          description: Seconds, on the stream's clock
          title: Start
          type: number
        end:
          title: End
          type: number
        runner_up:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          description: The next best label
          title: Runner Up
        runner_up_score:
          anyOf:
          - type: number
          - type: 'null'
          default: null
          title: Runner Up Score
        nearest_example:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          description: The id of the label's most similar example
          title: Nearest Example
        shape:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          description: 'An object''s shape: triangle, rectangle, polygon or circle'
          title: Shape
        color:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          description: An object's color
          title: Color
        method:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          description: The saliency that found an object
          title: Method
        box:
          anyOf:
          - $ref: '#/components/schemas/Box'
          - type: 'null'
          default: null
          description: Where an object is
        hull:
          anyOf:
          - items:
              maxItems: 2
              minItems: 2
              items:
              - type: number
              - type: number
              type: array
            type: array
          - type: 'null'
          default: null
          description: 'The corners of an object''s convex hull: x and y, measured
            as its box is'
          title: Hull
        library:
          description: The version of the library that decided
          title: Library
          type: string
        received:
          anyOf:
          - type: number
          - type: 'null'
          default: null
          description: The Kafka time, in epoch seconds, of the sensor record that
            decided it
          title: Received
      required:
      - id
      - stream
      - kind
      - label
      - score
      - start
      - end
      - library
      title: Recognition
      type: object
    Recalled:
      description: An object, with a look and an action that it is known by. A field
        is absent if no fact gives it.
      properties:
        object:
          title: Object
          type: string
        color:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          title: Color
        shape:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          title: Shape
        action:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          title: Action
        score:
          description: The share of the cue that it matches
          maximum: 1
          minimum: 0
          title: Score
          type: number
      required:
      - object
      - score
      title: Recalled
      type: object
    Association:
      description: What one recognition recalled, if it recalled anything. It may
        be delivered twice, with the same id.
      properties:
        id:
          description: A hash of the recognition's id
          title: Id
          type: string
        stream:
          title: Stream
          type: string
        cause:
          description: The id of the recognition
          title: Cause
          type: string
        label:
          description: That recognition's label
          title: Label
          type: string
        direction:
          description: '`forward` if the cue was an object''s look, and `backward`
            if it was a movement'
          enum:
          - forward
          - backward
          title: Direction
          type: string
        recalled:
          description: Best first
          items:
            $ref: '#/components/schemas/Recalled'
          maxItems: 100
          minItems: 1
          title: Recalled
          type: array
        library:
          description: The version of the library that recalled
          title: Library
          type: string
        received:
          anyOf:
          - type: number
          - type: 'null'
          default: null
          description: The `received` time of the recognition
          title: Received
      required:
      - id
      - stream
      - cause
      - label
      - direction
      - recalled
      - library
      title: Association
      type: object
    DeadLetter:
      description: A record that was refused or lost, or the record at which a stream
        was found unable to fire.
      properties:
        service:
          title: Service
          type: string
        topic:
          title: Topic
          type: string
        partition:
          title: Partition
          type: integer
        offset:
          title: Offset
          type: integer
        last_offset:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
          description: 'For records that expired: the last of their range'
          title: Last Offset
        stream:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          description: Absent when the key is no stream id
          title: Stream
        reason:
          description: What was wrong and what to do, in plain words
          title: Reason
          type: string
        payload:
          description: The first 256 bytes of the record's value
          title: Payload
          type: string
      required:
      - service
      - topic
      - partition
      - offset
      - reason
      - payload
      title: DeadLetter
      type: object
    Manifest:
      additionalProperties: false
      description: What a reader needs to put an entry together from its parts, and
        to verify it.
      properties:
        digest:
          description: A hash of the entry's content
          title: Digest
          type: string
        parts:
          title: Parts
          type: integer
      required:
      - digest
      - parts
      title: Manifest
      type: object
    Commit:
      additionalProperties: false
      description: 'Makes a change take effect atomically. Its key is `commit/<change>`.


        Each entry that it puts was written before it, as JSON cut into records keyed
        `part/<change>/<n>/<entry key>`.'
      properties:
        format:
          const: 1
          title: Format
          type: integer
        put:
          additionalProperties:
            $ref: '#/components/schemas/Manifest'
          description: By entry key
          title: Put
          type: object
        remove:
          description: Entry keys
          items:
            type: string
          title: Remove
          type: array
      required:
      - format
      - put
      - remove
      title: Commit
      type: object
