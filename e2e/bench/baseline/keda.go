package baseline

import "github.com/towline/towline/e2e/bench/replay"

// keda is a KEDA ScaledObject on queue length.
type keda struct {
	target   float64
	poll     int
	cooldown float64
	// countRunning is whether the queue's length includes running work.
	countRunning bool
	stabilizer
	activeAt float64
}

func (k *keda) Consumers(p *replay.Pool) int {
	length := p.Waiting()
	if k.countRunning {
		length += p.Busy
	}
	replicas := p.Target()
	if replicas > 0 && every(hpaSync, p) {
		replicas = k.sync(p.Now, replicas, length)
	}
	if every(k.poll, p) {
		replicas = k.activate(p.Now, replicas, length)
	}
	return replicas
}

// activate is KEDA's own part, between zero and one.
func (k *keda) activate(now float64, current, length int) int {
	if length > 0 {
		k.activeAt = now
		return max(1, current)
	}
	if now-k.activeAt > k.cooldown {
		return 0
	}
	return current
}

// sync is the part that KEDA leaves to an HPA.
func (k *keda) sync(now float64, current, length int) int {
	wanted := float64(length) / k.target
	if tolerable(wanted / float64(current)) {
		return k.apply(now, current, current)
	}
	return k.apply(now, current, ceil(wanted))
}

// kedaJob is a KEDA ScaledJob. Each Job works until it finds the queue empty.
type kedaJob struct {
	target       float64
	poll         int
	countRunning bool
}

func (k *kedaJob) Consumers(p *replay.Pool) int {
	unfinished := p.Busy + p.Pending
	if !every(k.poll, p) {
		return unfinished
	}
	length := p.Waiting()
	if k.countRunning {
		length += p.Busy
	}
	return unfinished + k.newJobs(length, unfinished, unbounded)
}

func (k *kedaJob) newJobs(length, unfinished, limit int) int {
	return max(0, min(length, min(ceil(float64(length)/k.target), limit)-unfinished))
}
