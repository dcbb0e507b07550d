package dispatch

// bufferDepth is how many polled items one of Airbyte's slots holds.
const bufferDepth = 256

type buffer struct {
	tickets []*ticket
	busy    bool
}

// feed gives this second's work to the launchers.
func (r *rival) feed() {
	switch r.intake {
	case push:
		for _, l := range r.launchers {
			r.feedAssigned(l)
		}
	case compete:
		r.deal(never)
	case pollFree:
		r.deal(r.pollSize)
	case prefetch:
		for i := range r.launchers {
			if l := r.launchers[r.world.inTurn(i, len(r.launchers))]; !l.dead {
				r.poll(l)
				l.drainBuffers()
			}
		}
	}
}

// assign is smooth weighted round-robin.
func (r *rival) assign(t *ticket) {
	var next *launcher
	total := 0.0
	for _, l := range r.launchers {
		if !r.skips(l) {
			l.credit, total = l.credit+l.weight, total+l.weight
			if next == nil || l.credit > next.credit {
				next = l
			}
		}
	}
	if next != nil {
		next.credit, next.assigned = next.credit-total, append(next.assigned, t)
	}
}

func (r *rival) skips(l *launcher) bool { return r.skipDead && l.dead && r.world.now >= l.DiesAt+lease }

func (r *rival) feedAssigned(l *launcher) {
	for ; len(l.assigned) > 0 && (l.idle() > 0 || r.skips(l)); l.assigned = l.assigned[1:] {
		switch t := l.assigned[0]; {
		case t.gone:
		case l.dead:
			r.assign(t)
		default:
			l.launch(t, nil)
		}
	}
}

// deal gives the oldest work to idle slots, the clusters taking turns, and at most so many to each.
func (r *rival) deal(most int) {
	next := 0
	for round, dealt := 0, true; dealt && round < most; round++ {
		dealt = false
		for i := range r.launchers {
			l := r.launchers[r.world.inTurn(i, len(r.launchers))]
			for next < len(r.queue) && r.queue[next].gone {
				next++
			}
			if next < len(r.queue) && l.idle() > 0 {
				l.launch(r.queue[next], nil)
				dealt = true
			}
		}
	}
}

// poll hides the oldest visible work, and deals it to the slots' buffers.
func (r *rival) poll(l *launcher) {
	left := min(r.pollSize, l.slots*bufferDepth-l.buffered)
	for _, t := range r.queue {
		if left == 0 {
			return
		}
		if t.gone || t.hiddenUntil > r.world.now {
			continue
		}
		for len(l.buffers[l.turn].tickets) == bufferDepth {
			l.turn = (l.turn + 1) % l.slots
		}
		b := &l.buffers[l.turn]
		t.hiddenUntil, b.tickets = r.world.now+r.hideTime, append(b.tickets, t)
		l.turn, l.buffered, left = (l.turn+1)%l.slots, l.buffered+1, left-1
	}
}

// drainBuffers has each idle slot claim the first of its items that nobody else has.
func (l *launcher) drainBuffers() {
	for i := 0; l.buffered > 0 && i < len(l.buffers); i++ {
		for b := &l.buffers[i]; !b.busy && len(b.tickets) > 0; b.tickets = b.tickets[1:] {
			l.buffered--
			if t := b.tickets[0]; !t.gone {
				b.busy = true
				l.launch(t, b)
			}
		}
	}
}
