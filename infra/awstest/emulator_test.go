//go:build aws

package awstest

import (
	"testing"

	"github.com/cordon/cordon/infra/rig"
	"github.com/cordon/cordon/shared/testtool"
)

// startEmulator points this process and its children at an empty account that enforces IAM.
func startEmulator(t *testing.T) {
	r := get(rig.Start(t.Context(), "127.0.0.1:0"))(t)
	t.Cleanup(r.Close)
	testtool.UseAWSEnv(t, r.URL)
	control := r.Watch(t)
	control.Enforce()
	control.ExpectDenied(func(rig.Call) bool { return true }) // As on AWS, a denial shows in what it breaks.
}
