package infra_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// price is what AWS lists for us-east-1, in dollars for one unit.
type price struct {
	unit    string
	dollars float64
}

var (
	lambdaTime    = price{"GB-seconds", 0.0000133334}
	lambdaRequest = price{"invocations", 0.20 / 1e6}
	environment   = price{"GB", 0.000133}
	tableWrite    = price{"write units", 0.625 / 1e6}
	tableRead     = price{"read units", 0.125 / 1e6}
	objectWrite   = price{"PUTs and LISTs", 0.005 / 1e3}
	objectRead    = price{"GETs", 0.0004 / 1e3}
	signature     = price{"signature", 0.15 / 1e4}
	execution     = price{"execution", 1.00 / 1e6}
	executionTime = price{"GB-seconds", 0.00001667}
	secretRead    = price{"read", 0.05 / 1e4}
	logIntake     = price{"KB", 0.50 / (1 << 20)}
)

type item struct {
	what  string
	count float64
	price
}

func total(items []item) (dollars float64) {
	for _, i := range items {
		dollars += i.count * i.dollars
	}
	return dollars
}

// bill is a table of items, whose last column is for the given number of them.
func bill(items []item, times float64, heading string) string {
	number := func(n float64) string {
		return strconv.FormatFloat(must(strconv.ParseFloat(fmt.Sprintf("%.4g", n), 64)), 'f', -1, 64)
	}
	out := "| Item | Quantity | Unit price, $ | " + heading + ", $ |\n|---|---|---|--:|\n"
	for _, i := range items {
		out += fmt.Sprintf("| %s | %s %s | %s | %.2f |\n", i.what, number(i.count), i.unit, number(i.dollars), i.count*i.dollars*times)
	}
	return out + fmt.Sprintf("| **Total** | | | **%.2f** |\n", total(items)*times)
}

func (t template) gigabytes(function string) float64 {
	return t[function]["MemorySize"].(float64) / 1024
}

// calls are those that the end-to-end suite counts on the emulator, by caller, service and operation.
type calls map[string]float64

func counted(of string) calls {
	var all map[string]calls
	if err := json.Unmarshal(must(os.ReadFile("e2e/testdata/run/calls.json")), &all); err != nil {
		panic(err)
	}
	return all[of]
}

// of adds up the calls to some operations, whoever made them.
func (c calls) of(operations ...string) (n float64) {
	for name, count := range c {
		if slices.ContainsFunc(operations, func(o string) bool { return strings.HasSuffix(name, " "+o) }) {
			n += count
		}
	}
	return n
}

// writeUnits takes an item at 1.5 KB, which the suite checks too. A transaction pays twice.
func (c calls) writeUnits() float64 {
	return 1.5 * (2*c.of("TransactWriteItems items") + c.of("UpdateItem"))
}

// The suite does not count sealing, which serves many runs at once, or polls.
func (t template) run() []item {
	sandbox, c := t.gigabytes("Sandbox-default-python"), counted("run")
	return []item{
		{"Lambda: a new tenant environment", sandbox, environment},
		{"Lambda: the sandbox function, 1.5 s", sandbox * 1.5, lambdaTime},
		{"Lambda: the run function, 2 s", t.gigabytes("RunFunction") * 2, lambdaTime},
		{"Lambda: the seal function, 0.3 s", t.gigabytes("SealFunction") * 0.3, lambdaTime},
		{"Lambda requests, 1 of them for sealing", c.of("Invoke") + 1, lambdaRequest},
		{"DynamoDB writes, 8 units of them for sealing", c.writeUnits() + 8, tableWrite},
		{"DynamoDB reads, 3 units of them for sealing", c.of("GetItem", "Query") + 3, tableRead},
		{"S3: listing the mailbox, and 2 requests for sealing", c.of("PutObject", "ListObjectsV2") + 2, objectWrite},
		{"S3: polling the mailbox, and reading the last log segment", c.of("GetObject") + 2, objectRead},
		{"KMS: signing a checkpoint", 1, signature},
		{"CloudWatch Logs", 3, logIntake},
	}
}

func (t template) action() []item {
	const seconds, poll = 0.4, 0.032
	c := counted("action")
	return []item{
		{"Step Functions: an Express execution", c.of("StartSyncExecution"), execution},
		{"Step Functions: 64 MB for 0.3 s", 0.3 / 16, executionTime},
		{"Lambda: the gate and effect functions, 0.1 s each", (t.gigabytes("GateFunction") + t.gigabytes("EffectFunction")) * 0.1, lambdaTime},
		{"Lambda: the run and sandbox functions, 0.4 s longer", (t.gigabytes("RunFunction") + t.gigabytes("Sandbox-default-python")) * seconds, lambdaTime},
		{"Lambda requests", c.of("Invoke"), lambdaRequest},
		{"DynamoDB writes, 8 units of them for sealing", c.writeUnits() + 8, tableWrite},
		{"DynamoDB reads, 6 units of them for sealing and polling", c.of("GetItem", "Query") + 6, tableRead},
		{"S3: the proposal and its reply", c.of("PutObject"), objectWrite},
		{"S3: supervisor and runner poll every 32 ms", c.of("GetObject") + 2*seconds/poll, objectRead},
		{"Secrets Manager", c.of("GetSecretValue"), secretRead},
		{"CloudWatch Logs", 2, logIntake},
	}
}

const hoursInAMonth = 730

// ticks returns how often a schedule fires in a month.
func (t template) ticks(id string) float64 {
	var n float64
	var unit string
	must(fmt.Sscanf(t[id].text("ScheduleExpression"), "rate(%g %s", &n, &unit))
	return hoursInAMonth * 60 / (n * map[byte]float64{'m': 1, 'h': 60, 'd': 24 * 60}[unit[0]])
}

func (t template) idleMonth() []item {
	count := func(kind string) float64 { return float64(len(t.of(kind))) }
	sweeps, recoveries := t.ticks("SweepSchedule"), t.ticks("GateSchedule")
	return []item{
		{"CloudWatch dashboard", count("AWS::CloudWatch::Dashboard"), price{"dashboard", 3}},
		{"CloudWatch alarms", count("AWS::CloudWatch::Alarm"), price{"alarms", 0.10}},
		{"KMS: the log's signing key and the drills' decoy key", count("AWS::KMS::Key"), price{"keys", 1}},
		{"CloudWatch metrics from scheduled functions", 3, price{"metrics", 0.30}},
		{"Lambda: scheduled sweep and gate recovery, 0.5 s each", (sweeps*t.gigabytes("SweepFunction") + recoveries*t.gigabytes("GateFunction")) * 0.5, lambdaTime},
		{"S3: the sweep's listings", sweeps * 2, objectWrite},
		{"CloudWatch Logs", sweeps + recoveries, logIntake},
	}
}

func TestDocsHaveTheSums(t *testing.T) {
	resources := example().template()
	generated(t, "cost.md", "idle", bill(resources.idleMonth(), 1, "Per month"))
	generated(t, "cost.md", "run", bill(resources.run(), 1e6, "Per million runs"))
	generated(t, "cost.md", "action", bill(resources.action(), 1e6, "Per million actions"))
}

func TestCost(t *testing.T) {
	// Each of these is in idleMonth, is billed only for use, or is free.
	priced := []string{
		"CloudWatch::Alarm", "CloudWatch::Dashboard", "DynamoDB::Table", "EC2::FlowLog", "EC2::RouteTable", "EC2::SecurityGroup", "EC2::Subnet",
		"EC2::VPC", "Events::Rule", "IAM::", "KMS::Key", "Lambda::", "Logs::LogGroup", "Route53Resolver::Firewall",
		"Route53Resolver::ResolverQueryLogging", "S3::Bucket", "SNS::", "StepFunctions::StateMachine",
	}
	hold(t, []property{{
		"an idle month costs under $10",
		func(t template, f *faults) {
			for id, r := range t {
				known := slices.ContainsFunc(priced, func(kind string) bool { return strings.HasPrefix(r.text("Type"), "AWS::"+kind) })
				reserved := r["ProvisionedThroughput"] != nil || r["ProvisionedConcurrencyConfig"] != nil || r.text("VpcEndpointType") == "Interface"
				f.need(known && !reserved, "%s has no place in the cost model", id)
			}
			f.need(total(t.idleMonth()) < 10, "it costs $%.2f", total(t.idleMonth()))
		},
		map[string]func(template){
			"add a NAT gateway":         add(`{"Type":"AWS::EC2::NatGateway"}`),
			"add an interface endpoint": add(`{"Type":"AWS::EC2::VPCEndpoint","VpcEndpointType":"Interface"}`),
			"provision a table":         set("StateTable", `{"WriteCapacityUnits":50}`, "ProvisionedThroughput"),
			"give the sweep 1 TB":       set("SweepFunction", "1048576", "MemorySize"),
		},
	}, {
		"a million actions cost at most $120, and a million runs under $174",
		func(t template, f *faults) {
			actions, runs := total(t.action())*1e6, total(t.run())*1e6
			f.need(actions <= 120 && runs < 174, "actions cost $%.2f, and runs $%.2f", actions, runs)
		},
		map[string]func(template){
			"give the run function 3 GB": set("RunFunction", "3072", "MemorySize"),
			"give the gate 100 GB":       set("GateFunction", "102400", "MemorySize"),
		},
	}})
}
