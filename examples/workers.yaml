# Four workers share out the numbers from 1 to 1000, and each returns the sum of its own.
# If one fails, all are stopped and the group is tried again.
#
#   towline submit -f examples/workers.yaml --wait
name: sum-in-shards
maxAttempts: 2
timeout: 10m
pods:
  - name: worker
    replicas: 4
    spec:
      containers:
        - name: main
          image: busybox:1.37
          resources: {requests: {cpu: 250m, memory: 32Mi}}
          command: [sh, -ec]
          args:
            - |
              n=$((TOWLINE_INDEX + 1)) sum=0
              while [ $n -le 1000 ]; do
                sum=$((sum + n)) n=$((n + TOWLINE_REPLICAS))
              done
              echo "worker $TOWLINE_INDEX of $TOWLINE_REPLICAS is done"
              echo $sum > /dev/termination-log
