// Package helm holds Towline's charts, and pins the Helm that they are tested with.
package helm

import "github.com/towline/towline/deploy/local/tools"

// Tool is that Helm.
var Tool = tools.Package{Name: "kubernetes-helm", Version: "4.2.0", Programs: []string{"helm"}}
