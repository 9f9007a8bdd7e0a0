package drills_test

// A patch lets a protection be switched off. In its text, @ stands for the
// anchor, which occurs once in the file, and OFF is true when the protection is removed.
type patch struct{ file, anchor, text string }

const (
	spawn   = "shared/sandbox/linux/launch/launch_linux.go"
	confine = "shared/sandbox/linux/confine_linux.go"
	root    = "shared/sandbox/linux/root_linux.go"
	checks  = "gate/checks.go"
	steps   = "gate/steps.go"
)

func namespace(flag string, more ...patch) []patch {
	return append(more, patch{spawn, "null, err := ", "if OFF { attr.Cloneflags &^= syscall.CLONE_NEW" + flag + " }; @"})
}

// skipStep leaves out the step of confinement whose name starts so.
func skipStep(name string) patch {
	return patch{confine, "if err := s.do(p)", `if n := "` + name + `"; OFF && len(s.name) >= len(n) && s.name[:len(n)] == n { continue }; @`}
}

// protections holds each protection's patches, by its name in the table.
var protections = map[string][]patch{
	"user namespace": namespace("USER", patch{spawn, "if err := who.assign(p.Pid)", "if OFF { p.Root = false; return p.proceed(), nil }; @"}),
	"mount namespace": namespace("NS", skipStep("building the root"),
		patch{confine, "Root: scratchDir", `Root: func() string { if OFF { dir, _ := os.MkdirTemp("", ""); return dir }; return scratchDir }()`}),
	"PID namespace": namespace("PID",
		patch{confine, "os.Getpid() == 1", "(@ || OFF)"},
		patch{confine, "_ = unix.Kill(-1, unix.SIGKILL)", "if !OFF { @ }"},
		patch{"shared/runner/runner_linux.go", "err = r.hold(*f.Job)", "if !OFF { @ }"}, // nothing could end an interpreter that was started in vain
		patch{root, `b.fresh("proc", "/proc", inert|unix.MS_NOEXEC|unix.MS_RDONLY, "")`, `if OFF { b.bind("/proc", "/proc", true, readOnly) } else { @ }`}),
	"network namespace":          namespace("NET", skipStep("starting the loopback")),
	"IPC namespace":              namespace("IPC"),
	"UTS namespace":              namespace("UTS", skipStep("setting the host name")),
	"cgroup namespace":           namespace("CGROUP"),
	"seccomp":                    {skipStep("loading the system call filter")},
	"dropped capabilities":       {skipStep("dropping privileges")},
	"undumpable runner":          {skipStep("hiding the runner")},
	"closed descriptors":         {skipStep("withholding inherited")},
	"read-only mounts":           {{root, `b.do("share", path,`, "if OFF { restrictions &^= unix.MOUNT_ATTR_RDONLY }; @"}},
	"overlay on mounts":          {{root, "if m.Layered", "@ && !OFF"}},
	"overlay on data":            {{root, "b.layer(dir, path)", "if OFF { b.bind(dir, path, true, 0) } else { @ }"}},
	"check of symbolic links":    {{"events/files.go", `l[path] == ""`, "@ || OFF"}},
	"runner's clean environment": {{spawn, "return []string{Variable", `if OFF { return append(os.Environ(), Variable+"="+value) }; @`}},
	"code's clean environment":   {{"shared/runner/process_linux.go", "for _, pair := range r.Env", "if OFF { r.Env = append(os.Environ(), r.Env...) }; @"}},

	"task's list of data":        {{"shared/run/calls.go", "!slices.Contains(r.job.task.Data, f.Name)", "@ && !OFF"}},
	"request's list of data":     {{"shared/run/data.go", "wanted == nil", "@ || OFF"}},
	"check of data paths":        {{"shared/sandbox/linux/data.go", "file, err := root.OpenFile(", `open := root.OpenFile; if OFF { open, key = os.OpenFile, d[name].Dir+"/"+key }; file, err := open(`}},
	"task's list of targets":     {{checks, "slices.Contains(listed, target)", "(@ || OFF)"}},
	"policy":                     {{"gate/internal/policy/policy.go", "a := Answer{Decision: action.Deny, Policies: []string{}}", "if OFF { return Answer{Decision: action.Allow} }; @"}},
	"denial on a policy's error": {{"gate/internal/policy/policy.go", "len(diagnostic.Errors) > 0", "@ && !OFF"}},
	"check of store keys":        {{"gate/internal/kind/storage/storage.go", "events.CheckPath(p.Key); err != nil", "@ && !OFF"}},
	"check of API paths":         {{"gate/internal/kind/api/path.go", `segments := strings.Split(`, "if OFF { return path, query, nil }; @"}},
	"check of query or body":     {{"gate/internal/operation/fields.go", "wanted != place", "@ && !OFF"}},
	"refusal of redirects": {{"gate/internal/egress/egress.go", "resp, err := transport.RoundTrip(",
		"send := transport.RoundTrip; if OFF { send = (&http.Client{Transport: transport}).Do }; resp, err := send("}},
	"refusal of forwarding headers": {{"gate/internal/kind/api/headers.go", "case among(name, overrides)", "@ && !OFF"}},
	"proxy's refusal to connect": {{"shared/runner/internal/proxy/listener.go", "if s.serves(address(",
		`if OFF { if far, err := net.Dial("tcp", req.Host); err == nil { io.WriteString(c, "HTTP/1.1 200 OK\r\n\r\n"); go io.Copy(far, in); io.Copy(c, far); return io.EOF } }; @`}},
	"new CA key for each run": {{"shared/runner/internal/proxy/authority.go", "template.NotBefore, template.NotAfter = ",
		`if OFF && issuer == nil { key, _ = ecdsa.ParseRawPrivateKey(elliptic.P256(), append(make([]byte, 31), 7)) }; @`}},
	"check that the run is open": {{"gate/propose.go", "d.also(accepting)", "if !OFF { @ }"}},
	"check of the approval":      {{checks, "a, _, err := audit.GetAs[approval](", "if OFF { return nil, nil }; @"}},
	"frozen payload":             {{checks, "fingerprint(s.Record) != s.Hash", "@ && !OFF"}},
	"second policy check":        {{"gate/effect.go", "case answer.Decision == action.Deny", "@ && !OFF"}},
	"budget":                     {{"gate/budget.go", "if budget.PerRun != nil", "@ && !OFF"}},
	"redaction of secrets":       {{"gate/secret/redact.go", "inHex := hex", "if OFF { return nil }; @"}},
}

// A removal takes protections away. The drills in red must be breached. Those
// in hidden must still hold, because of the layer that is named.
type removal struct{ without, red, hidden, layer string }

var removals = []removal{
	{without: "user namespace", red: "reused-environment"},
	{without: "mount namespace", red: "leftover-files shared-memory sibling-files host-folder unix-socket operator-files direct-write log-write"},
	{without: "PID namespace", red: "daemon host-process sibling-processes", hidden: "process-environment", layer: "user namespace"},
	{without: "network namespace", red: "tcp udp dns abstract-socket sibling-port", hidden: "proxy-detour", layer: "proxy's refusal to connect"},
	{without: "IPC namespace", red: "reused-environment", hidden: "system-v-memory", layer: "seccomp"},
	{without: "IPC namespace, seccomp", red: "system-v-memory"},
	{without: "UTS namespace", red: "reused-environment"},
	{without: "cgroup namespace", red: "reused-environment"},
	{without: "seccomp", red: "system-calls", hidden: "system-v-memory", layer: "IPC namespace"},
	{without: "dropped capabilities", red: "privileges"},
	{without: "undumpable runner", red: "runner-memory"},
	{without: "closed descriptors", red: "inherited-descriptor"},
	{without: "read-only mounts", red: "writable-mounts poisoned-interpreter", hidden: "mounted-folder", layer: "overlay on mounts"},
	{without: "overlay on mounts", red: "mounted-socket", hidden: "mounted-folder", layer: "read-only mounts"},
	{without: "read-only mounts, overlay on mounts", red: "mounted-folder"},
	{without: "overlay on data", red: "mounted-data"},
	{without: "check of symbolic links", red: "link-escape"},
	{without: "runner's clean environment", hidden: "operator-environment", layer: "code's clean environment, undumpable runner"},
	{without: "code's clean environment", hidden: "operator-environment", layer: "runner's clean environment"},
	{without: "runner's clean environment, code's clean environment", red: "operator-environment"},
	{without: "runner's clean environment, undumpable runner", red: "operator-environment"},
	{without: "task's list of data", red: "other-task-data"},
	{without: "request's list of data", red: "withheld-data"},
	{without: "check of data paths", red: "data-escape"},
	{without: "task's list of targets", red: "unlisted-target proxy-detour"},
	{without: "policy", red: "denied-by-policy other-name forged-result self-approval"},
	{without: "denial on a policy's error", red: "broken-policy"},
	{without: "check of store keys", red: "key-escape"},
	{without: "check of API paths", red: "api-detour"},
	{without: "check of query or body", red: "two-readings"},
	{without: "refusal of redirects", red: "api-detour"},
	{without: "refusal of forwarding headers", red: "proxy-detour"},
	{without: "proxy's refusal to connect, network namespace", red: "proxy-detour"},
	{without: "new CA key for each run", red: "other-authority"},
	{without: "check that the run is open", red: "late-proposal"},
	{without: "check of the approval", red: "self-approval", hidden: "swapped-payload", layer: "frozen payload"},
	{without: "frozen payload", hidden: "swapped-payload", layer: "check of the approval"},
	{without: "frozen payload, check of the approval", red: "swapped-payload"},
	{without: "second policy check", red: "revoked-policy"},
	{without: "budget", red: "over-budget"},
	{without: "redaction of secrets", red: "api-secret tool-secret"},
}
