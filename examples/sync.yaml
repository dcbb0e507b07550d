# A data sync: the orchestrator reads records from the source and writes them to the destination.
# The three pods are no use apart, so they start together or not at all.
#
#   towline submit -f examples/sync.yaml --wait
#
# `towline dev` ignores the images, and runs this machine's python3.
name: orders-sync
clusterSelector: {region: eu}
start: ready   # gives every pod the others' addresses, as TOWLINE_PEER_<NAME>
maxAttempts: 3
timeout: 10m
pods:
  - name: source
    spec:
      containers:
        - name: main
          image: python:3.13-alpine
          resources: {requests: {cpu: 250m, memory: 64Mi}}
          command: [python3, -c]
          args:
            - |
              import json, os, socket
              server = socket.create_server((os.environ["TOWLINE_PEER_SOURCE"], 17001))
              with server.accept()[0] as peer, peer.makefile("w") as records:
                  for order in range(1, 1001):
                      print(json.dumps({"order": order, "cents": 10 * order}), file=records)

  - name: destination
    spec:
      containers:
        - name: main
          image: python:3.13-alpine
          resources: {requests: {cpu: 250m, memory: 64Mi}}
          command: [python3, -c]
          args:
            - |
              import json, os, socket
              server = socket.create_server((os.environ["TOWLINE_PEER_DESTINATION"], 17002))
              with server.accept()[0] as peer, peer.makefile() as records:
                  cents = [json.loads(record)["cents"] for record in records]
              # The termination message comes back in `towline get`.
              with open("/dev/termination-log", "w") as result:
                  json.dump({"records": len(cents), "cents": sum(cents)}, result)

  - name: orchestrator
    spec:
      containers:
        - name: main
          image: python:3.13-alpine
          resources: {requests: {cpu: 250m, memory: 64Mi}}
          command: [python3, -c]
          args:
            - |
              import os, socket, time

              def connect(peer, port):
                  # Members start together, but a peer may not be listening yet.
                  while True:
                      try:
                          return socket.create_connection((os.environ["TOWLINE_PEER_" + peer], port))
                      except ConnectionRefusedError:
                          time.sleep(0.1)

              with connect("DESTINATION", 17002) as destination, connect("SOURCE", 17001) as source:
                  for record in source.makefile("rb"):
                      destination.sendall(record)
