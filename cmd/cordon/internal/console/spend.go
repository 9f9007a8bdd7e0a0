package console

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/cordon/cordon/cmd/cordon/internal/timeline"
	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/gate/review"
	"github.com/cordon/cordon/shared/config"
)

// amount is money that is gone, and money that waiting actions may yet spend.
type amount struct{ spent, reserved config.Money }

func (a amount) total() config.Money { return a.spent + a.reserved }

// sums adds up the charges under each key.
func sums(charges []review.Charge, key func(review.Charge) string) map[string]amount {
	all := map[string]amount{}
	for _, c := range charges {
		sum := all[key(c)]
		all[key(c)] = amount{sum.spent + c.Spent, sum.reserved + c.Reserved}
	}
	return all
}

// largestFirst orders the keys of sums.
func largestFirst(sums map[string]amount) []string {
	return slices.SortedFunc(maps.Keys(sums), func(a, b string) int { return cmp.Or(cmp.Compare(sums[b].total(), sums[a].total()), cmp.Compare(a, b)) })
}

// spendView is a ledger, with the addresses of the actions behind it.
type spendView struct {
	review.Ledger
	days             []string
	charged, pending string
}

func (c *console) spend(v visit) (*page, error) {
	days, err := strconv.Atoi(cmp.Or(v.FormValue("days"), "30"))
	if err != nil {
		return nil, events.Errorf(events.CodeInvalid, "days must be a number")
	}
	ledger, err := c.Ledger(v.Context(), v.who, days)
	if err != nil {
		return nil, err
	}
	today, err := time.Parse(time.DateOnly, ledger.Today)
	if err != nil {
		return nil, err
	}
	s := spendView{Ledger: ledger, pending: with("/actions", "status", "pending")}
	for ago := range days {
		s.days = append(s.days, today.AddDate(0, 0, -ago).Format(time.DateOnly))
	}
	s.charged = with("/actions", "charged", "1", "since", s.days[days-1])
	all, byDay := sums(s.Charges, func(review.Charge) string { return "" })[""], sums(s.Charges, func(c review.Charge) string { return c.Day })
	figure := func(words string, m config.Money, address string) g.Node {
		return h.A(h.Class("card tile"), h.Href(address), h.Span(g.Text(words)), strong(dollars(m)))
	}
	period := "in " + timeline.Count(days, "day")
	return &page{title: "Spend", tab: "Spend", body: g.Group{
		heading(g.Text("Spend"), g.Map([]int{7, 30, 90}, func(n int) g.Node {
			return h.A(h.Class("button"), h.Href(with("/spend", "days", strconv.Itoa(n))), g.If(n == days, h.Aria("current", "true")), g.Textf("%d days", n))
		})),
		h.Div(h.Class("tiles"), figure("Spent today", byDay[s.Today].spent, with(s.charged, "since", s.Today)),
			figure("Reserved, not yet spent", all.reserved, s.pending), figure("Spent "+period, all.spent, s.charged)),
		s.chart(byDay), s.tasks(period), s.callers(period), s.limits(),
	}}, nil
}

// chart has a link for each day. Its bars are SVG, since the content policy allows no style attribute.
func (s spendView) chart(byDay map[string]amount) g.Node {
	var top config.Money
	for _, day := range s.days {
		top = max(top, byDay[day].total())
	}
	if top == 0 {
		return empty("Nothing was spent or reserved in these days", g.Text("A call costs something if its target or operation has a "), mono("cost"), g.Text("."))
	}
	rect := func(class string, from, to config.Money) g.Node {
		share := func(m config.Money) string { return fmt.Sprintf("%.2f%%", 100*m.Dollars()/top.Dollars()) }
		return g.If(to > from, g.El("rect", h.Class(class), h.Width("100%"), g.Attr("y", share(top-to)), h.Height(share(to-from))))
	}
	legend := aside(h.Span(h.Class("key spent"), g.Text("spent")), h.Span(h.Class("key reserved"), g.Text("reserved")), g.Textf("highest day %s", dollars(top)))
	return card("By day (UTC)", legend, h.Ol(h.Class("chart"), g.Map(s.days, func(day string) g.Node {
		a := byDay[day]
		date, _ := time.Parse(time.DateOnly, day) // spend wrote it
		words, address := fmt.Sprintf("%s: %s spent, %s reserved", date.Format("2 Jan"), dollars(a.spent), dollars(a.reserved)), s.charged
		if a.reserved > 0 {
			address = "/actions" // what is reserved has not been charged
		}
		return h.Li(h.A(h.Href(with(address, "since", day, "until", day)), h.Title(words), h.Aria("label", words),
			h.SVG(h.Aria("hidden", "true"), rect("spent", 0, a.spent), rect("reserved", a.spent, a.total())),
			h.Span(g.Text(date.Format("2 "))), h.Span(g.If(date.Day() == 1 || day == s.Today || day == s.days[len(s.days)-1], g.Text(date.Format("Jan"))))))
	})))
}

func linked(m config.Money, address string) g.Node {
	if m == 0 {
		return aside(g.Text(dollars(m)))
	}
	return link(address, dollars(m))
}

func (s spendView) tasks(period string) g.Node {
	byTask, budgets := sums(s.Charges, func(c review.Charge) string { return c.Task }), map[string]review.Spend{}
	for _, b := range s.Budgets {
		budgets[b.Task] = b
		if _, spent := byTask[b.Task]; !spent {
			byTask[b.Task] = amount{}
		}
	}
	today := sums(s.Charges, func(c review.Charge) string { return c.Day + c.Task })
	columns := []string{"Task", "Spent " + period, "Spent today", "Reserved", "Daily budget in use", "Budget for a run"}
	return card("By task", nil, table(columns, largestFirst(byTask), func(task string) []g.Node {
		b, configured := budgets[task]
		daily, perRun := g.If(configured, noLimit()), g.If(configured, noLimit())
		if b.PerDay != nil {
			daily = used(float64(b.Today), float64(*b.PerDay), dollars(*b.PerDay))
		}
		if b.PerRun != nil {
			perRun = g.Text(dollars(*b.PerRun))
		}
		return []g.Node{
			g.Group{strong(task), g.If(!configured, aside(g.Text(" (removed)")))}, linked(byTask[task].spent, with(s.charged, "task", task)),
			linked(today[s.Today+task].spent, with(s.charged, "task", task, "since", s.Today)), linked(byTask[task].reserved, with(s.pending, "task", task)), daily, perRun,
		}
	}))
}

func (s spendView) callers(period string) g.Node {
	byCaller := sums(s.Charges, func(c review.Charge) string { return c.Caller })
	return g.If(len(byCaller) > 0, card("By caller", nil, table([]string{"Caller", "Spent " + period, "Reserved"}, largestFirst(byCaller), func(caller string) []g.Node {
		a := byCaller[caller]
		if caller == "" { // no filter selects these
			return []g.Node{aside(g.Text("not verified, or not recorded")), g.Text(dollars(a.spent)), g.Text(dollars(a.reserved))}
		}
		return []g.Node{strong(caller), linked(a.spent, with(s.charged, "caller", caller)), linked(a.reserved, with(s.pending, "caller", caller))}
	})))
}

func (s spendView) limits() g.Node {
	number := func(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }
	return g.If(len(s.Limits) > 0, card("Operations' limits", aside(g.Text("shared by all tasks, with what is reserved")),
		table([]string{"Operation", "Counts", "Today", "Daily limit in use", "Limit for a run"}, s.Limits, func(l review.Limit) []g.Node {
			today, daily, perRun := g.Node(nil), noLimit(), noLimit()
			if l.PerDay != nil {
				today, daily = link(with("/actions", "target", l.Target, "since", s.Today), number(l.Today)), used(l.Today, *l.PerDay, number(*l.PerDay))
			}
			if l.PerRun != nil {
				perRun = g.Text(number(*l.PerRun))
			}
			return []g.Node{g.Group{strong(l.Operation), aside(line(" on " + l.Target))}, line(cmp.Or(l.Sum, "calls")), today, daily, perRun}
		})))
}

func noLimit() g.Node { return aside(g.Text("no limit")) }

func used(amount, limit float64, words string) g.Node {
	share := percent(amount, limit)
	return h.Span(h.Class("used"),
		h.Meter(h.Max("100"), g.Attr("low", "75"), g.Attr("high", "95"), g.Attr("optimum", "0"), h.Value(strconv.Itoa(share)), h.Aria("label", "Share in use")),
		g.Textf("%d%% of %s", share, words))
}
