package demo

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/towline/towline/controlplane/api"
)

// check requires that each sync, numbered by its place, delivered its records within its region.
func check(workloads []api.Workload, clusters []api.Cluster) error {
	regionOf := map[string]string{}
	for _, c := range clusters {
		regionOf[c.Name] = c.Labels[regionLabel]
	}
	var faults []error
	for number, w := range workloads {
		if err := checkSync(number, w, regionOf); err != nil {
			faults = append(faults, fmt.Errorf("%s %w", w.Name, err))
		}
	}
	return errors.Join(faults...)
}

func checkSync(number int, w api.Workload, regionOf map[string]string) error {
	messages := map[string]string{}
	for _, attempt := range w.Attempts {
		if region := w.ClusterSelector[regionLabel]; region != anywhere && region != regionOf[attempt.Cluster] {
			return fmt.Errorf("must stay in %s, and reached %s", region, attempt.Cluster)
		}
		for _, m := range attempt.Members {
			messages[m.Name] = m.Message
		}
	}
	if w.State != api.Succeeded {
		return fmt.Errorf("%s (%s: %s); its pods said %q", w.State, w.Reason, w.Message, messages)
	}
	sent, err := expectedReceipt(number)
	if err == nil && messages["destination"] != sent {
		err = fmt.Errorf("sent %q, and its destination got %q", sent, messages["destination"])
	}
	return err
}

func expectedReceipt(number int) (string, error) {
	var records bytes.Buffer
	if err := writeRecords(&records, number, 0); err != nil {
		return "", err
	}
	return receipt(&records)
}
