# An ordinary Kubernetes Job. Towline reads it as a workload of two pods that start together.
#
#   towline submit -f examples/job.yaml --cluster-selector region=us --wait
apiVersion: batch/v1
kind: Job
metadata:
  name: greet
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  backoffLimit: 1
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          resources: {requests: {cpu: 100m, memory: 32Mi}}
          command: [sh, -ec, 'echo "hello from $JOB_COMPLETION_INDEX" > /dev/termination-log']
