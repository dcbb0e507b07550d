package kubelet

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"
)

// followInterval is how often a followed log is checked for more.
const followInterval = 50 * time.Millisecond

// A logServer answers the API server's requests for pods/log, for all nodes.
type logServer struct {
	server *http.Server
	port   int32
}

func serveLogs(k *Kubelet, config *tls.Config) (*logServer, error) {
	listener, err := tls.Listen("tcp", net.JoinHostPort(hostIP, "0"), config)
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", k.serveLog)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute, ErrorLog: slog.NewLogLogger(k.config.Logger.Handler(), slog.LevelDebug)}
	go func() { _ = server.Serve(listener) }() // returns when closed
	return &logServer{server: server, port: int32(listener.Addr().(*net.TCPAddr).Port)}, nil
}

func (s *logServer) close() { _ = s.server.Close() }

func (k *Kubelet) serveLog(response http.ResponseWriter, request *http.Request) {
	w, err := k.worker(request.PathValue("namespace"), request.PathValue("pod"))
	if err != nil {
		http.Error(response, err.Error(), http.StatusNotFound)
		return
	}
	query := request.URL.Query()
	options, optionsErr := parseLogOptions(query)
	run, runErr := w.instanceToRead(request.PathValue("container"), query.Get("previous") == "true")
	if err := cmp.Or(optionsErr, runErr); err != nil {
		http.Error(response, err.Error(), http.StatusBadRequest)
		return
	}
	log, err := run.openLog()
	if err == nil {
		defer log.Close()
		err = seekToLastLines(log, options.tailLines)
	}
	if err != nil {
		http.Error(response, err.Error(), http.StatusInternalServerError)
		return
	}

	response.Header().Set("Content-Type", "text/plain")
	limited := &io.LimitedReader{R: log, N: options.limitBytes}
	for {
		last := !options.follow || run.hasExited() // asked first, so that its last words are sent
		if _, err := io.Copy(response, limited); err != nil || last || limited.N == 0 || http.NewResponseController(response).Flush() != nil {
			return
		}
		select {
		case <-request.Context().Done():
			return
		case <-run.done:
		case <-time.After(followInterval):
		}
	}
}

type logOptions struct {
	follow                bool
	tailLines, limitBytes int64
}

const unlimited = math.MaxInt64

func parseLogOptions(query url.Values) (logOptions, error) {
	if query.Get("timestamps") == "true" || query.Has("sinceSeconds") || query.Has("sinceTime") {
		return logOptions{}, errors.New("simulated nodes keep no log timestamps")
	}
	var errs []error
	limit := func(name string) int64 {
		if !query.Has(name) {
			return unlimited
		}
		n, err := strconv.ParseInt(query.Get(name), 10, 64)
		errs = append(errs, err)
		return n
	}
	options := logOptions{follow: query.Get("follow") == "true", tailLines: limit("tailLines"), limitBytes: limit("limitBytes")}
	return options, errors.Join(errs...)
}

func (w *worker) instanceToRead(name string, previous bool) (*instance, error) {
	i := slices.IndexFunc(w.containers, func(c *container) bool { return c.spec.Name == name })
	if i < 0 {
		return nil, fmt.Errorf("container %q not found in pod %q", name, w.name.Name)
	}
	if previous {
		if run := w.containers[i].previous.Load(); run != nil {
			return run, nil
		}
		return nil, fmt.Errorf("previous terminated container %q in pod %q not found", name, w.name.Name)
	}
	if run := w.containers[i].latest.Load(); run != nil {
		return run, nil
	}
	w.kubelet.mu.Lock()
	status := w.inbox.pod.Status
	w.kubelet.mu.Unlock()
	for _, s := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		if s.Name == name && s.State.Waiting != nil {
			return nil, fmt.Errorf("container %q in pod %q is waiting to start: %s", name, w.name.Name, s.State.Waiting.Reason)
		}
	}
	return nil, fmt.Errorf("container %q in pod %q is not available", name, w.name.Name)
}

// seekToLastLines reads backwards, so that its cost does not grow with the log.
func seekToLastLines(log io.ReadSeeker, lines int64) error {
	if lines == unlimited {
		return nil
	}
	size, err := log.Seek(0, io.SeekEnd)
	if err != nil || lines == 0 {
		return err
	}
	buffer := make([]byte, 32<<10)
	for end := size - 1; end > 0; { // the last byte ends the last line, whatever it is
		start := max(0, end-int64(len(buffer)))
		block := buffer[:end-start]
		if _, err := log.Seek(start, io.SeekStart); err != nil {
			return err
		}
		if _, err := io.ReadFull(log, block); err != nil {
			return err
		}
		for i, b := range slices.Backward(block) {
			if b != '\n' {
				continue
			}
			if lines--; lines == 0 {
				_, err := log.Seek(start+int64(i)+1, io.SeekStart)
				return err
			}
		}
		end = start
	}
	_, err = log.Seek(0, io.SeekStart)
	return err
}
