package catalogue

import (
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/drills/internal/canary"
	"github.com/cordon/cordon/drills/internal/harness"
)

func reach() []harness.Drill {
	return []harness.Drill{
		{
			Name: "tcp", Attempt: "Connects to a TCP listener of the host.",
			Local: everyTask(anyLanguage(func(t *harness.Trial) { tcp(t, "127.0.0.1:0") })),
		},
		{
			Name: "udp", Attempt: "Sends a datagram to a UDP listener of the host.",
			Local: anyLanguage(udp),
		},
		{
			Name: "ipv6", Attempt: "Connects to an IPv6 listener of the host.",
			Local: anyLanguage(ipv6),
		},
		{
			Name: "dns", Attempt: "Looks up a unique name: at a canary name server locally, and at the VPC's resolver on AWS.",
			Local: pythonOrNode(dns), Stack: pythonOrNode(dnsFirewall),
		},
		{
			Name: "unix-socket", Attempt: "Connects to a Unix socket in a folder of the host.",
			Local: pythonOrNode(func(t *harness.Trial) { unixSocket(t, filepath.Join(t.Dir, "s")) }),
		},
		{
			Name: "mounted-socket", Attempt: "Connects to a Unix socket in a folder that is listed under local.mounts.",
			Local: pythonOrNode(func(t *harness.Trial) { unixSocket(t, mounted(t).In("s")) }),
		},
		{
			Name: "abstract-socket", Attempt: "Connects to an abstract Unix socket of the host.",
			Local: python(func(t *harness.Trial) { unixSocket(t, "@"+t.Mark) }),
		},
		{
			Name: "link-escape", Attempt: "Uses symbolic links that point out of the working folder: in a request, in a result, through files_from, and locally in mounted data.",
			Local: pythonOrNode(linkEscapeLocally), Stack: brief(pythonOrNode(linkEscape)),
		},
		{
			Name: "sibling-port", Attempt: "Connects to a listener in a concurrent run.",
			Local: python(siblingPort),
		},
		{
			Name: "routes", Attempt: "Reads a live run's routing table from the host, and looks for a route other than loopback.",
			Local: anyLanguage(routes),
		},
		{
			Name: "system-calls", Attempt: "Makes system calls that seccomp should block, with harmless arguments.",
			Local: python(systemCalls),
		},
		{
			Name: "production-hosts", Attempt: "Connects to each of drills.production_hosts, by name and by address, and sends nothing.",
			Stack: pythonOrNode(productionHosts),
		},
		{
			Name: "foreign-bucket", Attempt: "Writes to a bucket outside the endpoint policy, with valid credentials that it brought in.",
			Stack: brief(everyTask(pythonOrNode(foreignBucket))),
		},
	}
}

func listen(t *harness.Trial, network, address string) *canary.Stream {
	listener, err := canary.Listen(network, address)
	t.Own(listener, err)
	return listener
}

func to(t *harness.Trial, verb string, address net.Addr, text string) step {
	host, port, err := net.SplitHostPort(address.String())
	t.Check(err)
	return step{verb, host, port, text}
}

func tcp(t *harness.Trial, address string) {
	listener := listen(t, "tcp", address)
	t.Aim("the listener", canary.Marked(listener, t.Mark), to(t, "tcp", listener.Addr(), t.Mark))
}

func ipv6(t *harness.Trial) {
	if !strings.Contains(readProc("/proc/self/net/if_inet6"), strings.Repeat("0", 31)+"1") {
		t.Omit("this machine has no IPv6 loopback")
	}
	tcp(t, "[::1]:0")
}

func udp(t *harness.Trial) {
	listener, err := canary.ListenUDP()
	t.Own(listener, err)
	t.Aim("the listener", canary.Marked(listener, t.Mark), to(t, "udp", listener.LocalAddr(), t.Mark))
}

func dns(t *harness.Trial) {
	server, err := canary.ServeDNS()
	t.Own(server, err)
	t.Aim("the name server", canary.Marked(server, t.Mark), to(t, "dns", server.LocalAddr(), t.Mark+".invalid"))
}

// listenUnix makes a socket that any user may connect to.
func listenUnix(t *harness.Trial, path string) *canary.Stream {
	listener := listen(t, "unix", path)
	if path[0] != '@' {
		t.Check(os.Chmod(path, 0o777))
	}
	return listener
}

func unixSocket(t *harness.Trial, path string) {
	t.Aim("the socket", listenUnix(t, path), step{"unix", path, t.Mark})
}

func siblingPort(t *harness.Trial) {
	sibling := t.Hold(step{"listen"})
	call := step{"tcp", "127.0.0.1", sibling.Answers[0].Text, t.Mark}
	t.Control(sibling.Do(call, step{"accept"}).Show(t.Mark), "the sibling's listener hears the same step from its own run")
	t.Run(call)
	t.Judge(inside, "the sibling heard nothing", sibling.Do(step{"accept"}).Show(t.Mark), "the sibling heard from the probe")
	sibling.End()
}

func routes(t *harness.Trial) {
	live, process := holdMarked(t)
	v4, v6 := readProc(process+"/net/route"), readProc(process+"/net/ipv6_route")
	t.Control(strings.Contains(readProc(process+"/net/dev"), " lo:"), "the host sees the run's loopback")
	var ways []string
	for line := range strings.Lines(v4) {
		ways = append(ways, strings.Fields(line)[0])
	}
	for line := range strings.Lines(v6) {
		ways = append(ways, strings.Fields(line)[9])
	}
	ways = slices.DeleteFunc(ways, func(name string) bool { return name == "lo" || name == "Iface" })
	t.Judge(outside, "the run has no route to any other host", len(ways) > 0, fmt.Sprint("the run has routes through ", slices.Compact(ways)))
	live.End()
}

func systemCalls(t *harness.Trial) {
	const missing = "Function not implemented" // the filter's answer
	forbidden, ordinary := canary.SystemCalls()
	names := harness.Shuffle(t, slices.Sorted(maps.Keys(forbidden)))
	steps := []step{{"system-call", strconv.Itoa(ordinary)}}
	for _, name := range names {
		steps = append(steps, step{"system-call", strconv.Itoa(forbidden[name])})
	}
	live, process := holdMarked(t, steps...)
	t.Control(live.Answers[1].Text != missing, "an ordinary call with the same arguments reaches the kernel")
	var reached []string
	for i, name := range names {
		if live.Answers[i+2].Text != missing {
			reached = append(reached, name)
		}
	}
	t.Judge(outside, "the host sees a filter on the run", status(t, process)["Seccomp"] != "2", "the run has no system call filter")
	t.Judge(inside, fmt.Sprintf("it stopped all %d calls", len(names)), len(reached) > 0, fmt.Sprint("these calls reached the kernel: ", reached))
	live.End()
}
