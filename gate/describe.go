package gate

import (
	"context"
	"slices"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/gate/internal/operation"
	"github.com/cordon/cordon/shared/run"
)

var _ run.Describer = (*Gate)(nil)

// Operations implements run.Describer.
func (g *Gate) Operations(ctx context.Context, task string) (all []events.Operation, err error) {
	for _, k := range kinds() {
		err := g.eachOperation(k, func(target string, o *operation.Operation) (err error) {
			if slices.Contains(k.Listed(g.opts.Config.Tasks[task]), target) {
				d := o.Describe()
				d.Kind, d.Target = k.Name, target
				d.Limit, err = g.describeLimit(ctx, o)
				all = append(all, d)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (g *Gate) describeLimit(ctx context.Context, o *operation.Operation) (*events.OperationLimit, error) {
	if o.Limit == nil {
		return nil, nil
	}
	l := &events.OperationLimit{Sum: o.Limit.Sum}
	if o.Limit.PerRun != nil {
		l.PerRun = new(quantity(*o.Limit.PerRun, o.Limit))
	}
	if o.Limit.PerDay == nil {
		return l, nil
	}
	used, err := g.usedToday(ctx, PartitionLimit+o.Name)
	l.PerDay, l.LeftToday = new(quantity(*o.Limit.PerDay, o.Limit)), new(quantity(max(*o.Limit.PerDay-used, 0), o.Limit))
	return l, err
}
