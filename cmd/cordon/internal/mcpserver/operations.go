package mcpserver

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/cordon/cordon/events"
)

// operationsGuide lists what may be asked of each target that has operations.
// It is for describe_task, since what is left of a limit would go stale in a tool's description.
func operationsGuide(operations []events.Operation) string {
	var b strings.Builder
	for i, o := range operations {
		if i == 0 || o.Target != operations[i-1].Target || o.Kind != operations[i-1].Kind {
			fmt.Fprintf(&b, "\n\n%s takes only these operations, and only the fields named:", o.Target)
		}
		parts := []string{o.Request + o.Key}
		if o.GraphQL {
			parts = append(parts, "one GraphQL operation, as JSON")
		}
		if len(o.Inputs) > 0 {
			parts = append(parts, "inputs "+inputsGuide(o.Inputs))
		}
		if o.AnyOtherField {
			parts = append(parts, "any other field")
		} else if len(o.OtherFields) > 0 {
			parts = append(parts, "other fields "+strings.Join(o.OtherFields, ", "))
		}
		if o.Cost > 0 {
			parts = append(parts, "reserves $"+number(o.Cost))
		}
		if o.Limit != nil {
			parts = append(parts, limitGuide(*o.Limit))
		}
		fmt.Fprintf(&b, "\n  %s: %s", o.Name, strings.Join(parts, "; "))
	}
	return b.String()
}

func inputsGuide(inputs []events.OperationInput) string {
	var each []string
	for _, in := range inputs {
		about := in.Type
		if in.Optional {
			about = "optional " + about
		}
		if in.In != "" {
			about += ", in the " + in.In
		}
		each = append(each, fmt.Sprintf("%s (%s)", cmp.Or(in.From, in.Name), about))
	}
	return strings.Join(each, ", ")
}

func limitGuide(l events.OperationLimit) string {
	var caps []string
	if l.PerRun != nil {
		caps = append(caps, number(*l.PerRun)+" a run")
	}
	if l.PerDay != nil && l.LeftToday != nil {
		caps = append(caps, fmt.Sprintf("%s a day, of which %s is left", number(*l.PerDay), number(*l.LeftToday)))
	}
	if l.Sum != "" {
		return "the sum of " + l.Sum + " is limited to " + strings.Join(caps, " and ")
	}
	return "calls are limited to " + strings.Join(caps, " and ")
}

func number(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }
