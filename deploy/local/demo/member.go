package demo

import (
	"bufio"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"time"

	"github.com/cenkalti/backoff/v7"
)

// MemberCommand is the hidden command of towline that the demo's pods run, so that they need nothing else.
const MemberCommand = "demo-member"

// Member is that command's grammar.
type Member struct {
	Source       source       `cmd:""`
	Destination  destination  `cmd:""`
	Orchestrator orchestrator `cmd:""`
}

const (
	recordsPerSync = 2000
	// A source sends its records in pages, with a pause like that of a real API, so that a sync takes about 2 s.
	recordsPerPage = 100
	pagePause      = 100 * time.Millisecond
)

// writeRecords writes a sync's records, which differ from every other sync's.
func writeRecords(out io.Writer, sync int, pause time.Duration) error {
	random := rand.New(rand.NewPCG(uint64(sync), 0))
	page := bufio.NewWriter(out)
	for order := 1; order <= recordsPerSync; order++ {
		fmt.Fprintf(page, `{"sync":%d,"order":%d,"cents":%d}`+"\n", sync, order, random.IntN(100_000))
		if order%recordsPerPage == 0 {
			if err := page.Flush(); err != nil {
				return err
			}
			time.Sleep(pause)
		}
	}
	return page.Flush()
}

// receipt sums up records, so that one that is lost, changed or out of order shows.
func receipt(records io.Reader) (string, error) {
	digest, count := sha256.New(), 0
	lines := bufio.NewScanner(io.TeeReader(records, digest))
	for lines.Scan() {
		count++
	}
	return fmt.Sprintf("%d records, sha256 %x", count, digest.Sum(nil)), lines.Err()
}

// source serves a sync's records to its first caller.
type source struct {
	Address string `arg:""`
	Sync    int    `arg:""`
}

func (s *source) Run(ctx context.Context) error {
	return acceptOne(ctx, s.Address, func(peer net.Conn) error { return writeRecords(peer, s.Sync, pagePause) })
}

// destination takes records from its first caller, and leaves a receipt as its termination message.
type destination struct {
	Address     string `arg:""`
	MessagePath string `arg:""`
}

func (d *destination) Run(ctx context.Context) error {
	return acceptOne(ctx, d.Address, func(peer net.Conn) error {
		text, err := receipt(peer)
		if err != nil {
			return err
		}
		return os.WriteFile(d.MessagePath, []byte(text), 0o600)
	})
}

// orchestrator carries records from the source to the destination.
type orchestrator struct {
	From string `arg:""`
	To   string `arg:""`
}

func (o *orchestrator) Run(ctx context.Context) error {
	return call(ctx, o.To, func(destination net.Conn) error {
		return call(ctx, o.From, func(source net.Conn) error {
			_, err := io.Copy(destination, source)
			return err
		})
	})
}

func acceptOne(ctx context.Context, address string, talk func(net.Conn) error) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	defer listener.Close()
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	peer, err := listener.Accept()
	if err != nil {
		return err
	}
	return converse(ctx, peer, talk)
}

// call retries, because members start together but not at the same instant.
func call(ctx context.Context, address string, talk func(net.Conn) error) error {
	peer, err := backoff.Retry(ctx, func() (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "tcp", address) },
		backoff.WithBackOff(backoff.NewConstantBackOff(50*time.Millisecond)), backoff.WithMaxElapsedTime(time.Minute))
	if err != nil {
		return backoff.LastError(err)
	}
	return converse(ctx, peer, talk)
}

func converse(ctx context.Context, peer net.Conn, talk func(net.Conn) error) error {
	defer peer.Close()
	defer context.AfterFunc(ctx, func() { peer.Close() })()
	return talk(peer)
}
