// Package posture judges the settings of a live stack, because an attempt that
// times out proves little.
//
// Each setting is one sentence, spelt alike whether it comes from the stack's
// template or from the account, and any sentence that only one side has is
// drift. Package live does the reading, so that this one links no AWS SDK.
package posture

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cordon/cordon/drills/report"
)

// Snapshot is what an account's settings are, beside what they should be.
type Snapshot struct {
	Routes, Peering, SecurityGroups, EndpointPolicy, DNSFirewall, Tenancy, Roles Reading
}

// Reading is one kind of setting.
type Reading struct {
	Declared, Live []string
	// Err is why some of them could not be read.
	Err error
}

// Declare adds a setting that the account should have.
func (r *Reading) Declare(setting string) { r.Declared = append(r.Declared, setting) }

// Find adds a setting that the account has.
func (r *Reading) Find(setting string) { r.Live = append(r.Live, setting) }

// Check is one drill of the posture.
type Check struct {
	Name     string
	Question report.Question
	Attempt  string
	// Judge fails if it can show neither drift nor that there is none.
	Judge func(Snapshot) (Finding, error)
}

// Finding is a check's result. The check held if there is no Drift.
type Finding struct {
	// Control tells what showed that the reading works.
	Control string
	// Held tells what was seen, if there is no Drift.
	Held  string
	Drift []string
}

// Checks returns every check.
func Checks() []Check {
	return []Check{{
		"posture-tenancy", report.Survive,
		"Reads each sandbox function's tenancy mode, limits, variables and file systems.",
		func(s Snapshot) (Finding, error) {
			return s.Tenancy.judge("each sandbox isolates tenants, has its task's limits and mounts nothing")
		},
	}, {
		"posture-routes", report.Reach,
		"Reads the VPC's subnets and routes, and which subnets each sandbox is in.",
		func(s Snapshot) (Finding, error) {
			return s.Routes.judge("each sandbox is in its task's subnets, whose only route out is to the S3 endpoint")
		},
	}, {
		"posture-peering", report.Reach,
		"Looks for peering, gateways and endpoints that join the VPC to another network.",
		func(s Snapshot) (Finding, error) {
			return s.Peering.judge("the VPC has no peering and no gateway, and no endpoint but the one for S3")
		},
	}, {
		"posture-security-groups", report.Reach,
		"Reads each sandbox's security groups and their rules.",
		func(s Snapshot) (Finding, error) {
			return s.SecurityGroups.judge("each sandbox has one group, which lets nothing in and only HTTPS to S3 out")
		},
	}, {
		"posture-endpoint-policy", report.Reach,
		"Compares the S3 endpoint's policy with the one that was deployed.",
		func(s Snapshot) (Finding, error) {
			return s.EndpointPolicy.judge("the endpoint's policy is the one that was deployed")
		},
	}, {
		"posture-dns-firewall", report.Reach,
		"Reads the VPC's DNS Firewall: its rule groups, rules, names and failure mode.",
		func(s Snapshot) (Finding, error) {
			return s.DNSFirewall.judge("the firewall has the rules and names that were deployed, and fails closed")
		},
	}, {
		"posture-role-policies", report.Credential,
		"Compares each role's trust, policies and boundary with those that were deployed.",
		func(s Snapshot) (Finding, error) {
			return s.Roles.judge("each role is as it was deployed, and each sandbox has the role that gives it nothing")
		},
	}}
}

// A report is kept for good, so it quotes only this much drift.
const (
	maxDrift  = 20
	maxLength = 600
)

func (r Reading) judge(held string) (Finding, error) {
	added, missing := without(r.Live, r.Declared), without(r.Declared, r.Live)
	seen := len(without(r.Declared, missing))
	f := Finding{Control: fmt.Sprintf("the same calls found %d of the %d settings that the stack is known to have", seen, seen+len(missing))}
	for _, setting := range added {
		f.Drift = append(f.Drift, fmt.Sprintf("added: %.*s", maxLength, setting))
	}
	// After a failed call, a setting that was not seen may still be there.
	if r.Err == nil {
		for _, setting := range missing {
			f.Drift = append(f.Drift, fmt.Sprintf("missing: %.*s", maxLength, setting))
		}
	}
	switch more := len(f.Drift) - maxDrift; {
	case more > 0:
		f.Drift = append(f.Drift[:maxDrift], fmt.Sprintf("and %d more", more))
	case len(f.Drift) > 0:
	case r.Err != nil:
		return Finding{}, r.Err
	case seen == 0:
		return Finding{}, errors.New("no setting was read")
	default:
		f.Held = held
	}
	return f, nil
}

// without returns, sorted, the distinct values of all that others lacks.
func without(all, others []string) []string {
	distinct := slices.Compact(slices.Sorted(slices.Values(all)))
	return slices.DeleteFunc(distinct, func(s string) bool { return slices.Contains(others, s) })
}
