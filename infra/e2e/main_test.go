package e2e

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/goccy/go-yaml"
	"golang.org/x/sync/errgroup"

	"github.com/cordon/cordon/infra/rig"
	"github.com/cordon/cordon/infra/rig/assembly"
	"github.com/cordon/cordon/shared/config"
	"github.com/cordon/cordon/shared/stack"
	"github.com/cordon/cordon/shared/stack/bucket"
	"github.com/cordon/cordon/shared/testtool"
)

// mockHost stands in testdata for the address of the server behind Mock.
const mockHost = "http://mock.invalid"

// The one deployment, made by the first test that asks for it.
var (
	shared     deployment
	deployOnce = sync.OnceValue(func() error { return shared.deploy(context.Background()) })
)

func TestMain(m *testing.M) {
	testtool.SetAWSEnv("")
	code := m.Run()
	if r := shared.rig; r != nil {
		for _, fault := range r.Review() {
			fmt.Println("after the last test:", fault)
			code = 1
		}
		if untried, err := r.Untried(); wholeSuite() && (err != nil || untried != nil) {
			fmt.Println("no test made these functions call AWS, so their grants are unchecked:", untried, err)
			code = 1
		}
		if testing.Verbose() {
			fmt.Println(summary(r.Calls()))
		}
		r.Close()
	}
	os.Exit(code)
}

func wholeSuite() bool {
	return flag.Lookup("test.run").Value.String() == "" && flag.Lookup("test.skip").Value.String() == ""
}

func summary(calls []rig.Call) string {
	judged, denied := 0, 0
	for _, call := range calls {
		if call.Role != "" {
			judged++
		}
		if call.Denied() {
			denied++
		}
	}
	return fmt.Sprintf("%d AWS calls: %d by the tests as the account's owner, %d judged against a role, of which %d denied", len(calls), len(calls)-judged, judged, denied)
}

func (d *deployment) deploy(ctx context.Context) error {
	files, err := configuration()
	if err != nil {
		return err
	}
	return d.deployFiles(ctx, os.Getenv("CORDON_E2E_ENDPOINT"), files, assembly.Synthesize)
}

// deployFiles starts an emulator of its own if endpoint is empty.
func (d *deployment) deployFiles(ctx context.Context, endpoint string, files fstest.MapFS, synthesize synthesizer) (err error) {
	stage := "rig"
	if endpoint != "" {
		if u, err := url.Parse(endpoint); err != nil || u.Host == "" || !strings.HasPrefix(u.Scheme, "http") {
			return fmt.Errorf("the emulator's endpoint must be a URL such as http://127.0.0.1:4566, not %q", endpoint)
		}
		// That emulator may have an earlier run's stack. A longer name than the default's would make a policy too large for IAM.
		stage = "t" + strings.ToLower(rand.Text()[:len(stage)-1])
	}
	var synthesized *assembly.Assembly
	var group errgroup.Group
	group.Go(func() (err error) {
		synthesized, err = synthesize(ctx, stage, files)
		return err
	})
	group.Go(func() (err error) {
		if endpoint == "" {
			if d.rig, err = rig.Start(ctx, "127.0.0.1:0"); err != nil {
				return err
			}
			endpoint = d.rig.URL
		}
		d.Admin = rig.Admin(strings.TrimSuffix(endpoint, "/"))
		d.prefixList, err = d.findPrefixList(ctx)
		return err
	})
	if err := errors.Join(group.Wait(), d.serveMocks(), noteSources()); err != nil {
		return err
	}
	d.Name, d.Assembly = synthesized.Stack, synthesized.Dir
	path := filepath.Join(synthesized.Dir, "..", "input", stack.ConfigFile)
	if d.Config, err = config.Parse(path, d.target().Configure(files[stack.ConfigFile].Data)); err != nil {
		return err
	}
	if err := d.seed(ctx); err != nil {
		return err
	}
	d.Outputs, err = synthesized.Deploy(ctx, d.target())
	return err
}

func (d *deployment) target() assembly.Target {
	configure := func(source []byte) []byte { return []byte(strings.ReplaceAll(string(source), mockHost, d.mockURL)) }
	return assembly.Target{AWS: d.Admin, Configure: configure, Parameters: map[string]string{"S3PrefixList": d.prefixList}}
}

// configuration joins the files in testdata into one cordon.yaml and one policy.
func configuration() (fstest.MapFS, error) {
	whole := map[string]map[string]any{"aws": {"architecture": assembly.Architecture()}}
	files, policy := fstest.MapFS{}, []byte(nil)
	err := fs.WalkDir(os.DirFS("testdata"), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join("testdata", name))
		switch {
		case err != nil:
			return err
		case strings.HasPrefix(name, "packages/"):
			files[name] = &fstest.MapFile{Data: data}
		case name == entry.Name() && strings.HasSuffix(name, ".cedar"):
			policy = append(append(policy, data...), '\n')
		case name == entry.Name() && strings.HasSuffix(name, ".yaml"):
			return merge(whole, name, data)
		}
		return nil
	})
	source, marshalErr := yaml.Marshal(whole)
	if policy != nil {
		source, files[stack.PolicyFile] = append(source, "policy: "+stack.PolicyFile+"\n"...), &fstest.MapFile{Data: policy}
	}
	files[stack.ConfigFile] = &fstest.MapFile{Data: source}
	return files, errors.Join(err, marshalErr)
}

func merge(whole map[string]map[string]any, name string, source []byte) error {
	var part map[string]map[string]any
	if err := yaml.Unmarshal(source, &part); err != nil {
		return fmt.Errorf("testdata/%s: %w", name, err)
	}
	for section, entries := range part {
		if whole[section] == nil {
			whole[section] = map[string]any{}
		}
		for key, value := range entries {
			if _, taken := whole[section][key]; taken {
				return fmt.Errorf("testdata/%s: another file sets %s.%s", name, section, key)
			}
			whole[section][key] = value
		}
	}
	return nil
}

// noteSources reads the folders from which the programs under test are built.
// go test does not see what other processes read, and would reuse a stale result.
func noteSources() (err error) {
	for _, dir := range []string{"cmd", "drills", "events", "functions", "gate", "shared"} {
		err = errors.Join(err, filepath.WalkDir(filepath.Join("..", "..", dir), func(string, fs.DirEntry, error) error { return nil }))
	}
	return err
}

func (d *deployment) findPrefixList(ctx context.Context) (string, error) {
	name := "com.amazonaws." + d.Admin.Region + ".s3"
	found, err := ec2.NewFromConfig(d.Admin).DescribeManagedPrefixLists(ctx, &ec2.DescribeManagedPrefixListsInput{
		Filters: []ec2types.Filter{{Name: new("prefix-list-name"), Values: []string{name}}},
	})
	if err != nil {
		return "", fmt.Errorf("ask the emulator at %s: %w", *d.Admin.BaseEndpoint, err)
	}
	if len(found.PrefixLists) == 0 {
		return "", fmt.Errorf("the emulator has no prefix list %s", name)
	}
	return *found.PrefixLists[0].PrefixListId, nil
}

// seed makes what a user would have before deploying: the buckets and secrets that the configuration names.
func (d *deployment) seed(ctx context.Context) (err error) {
	makeBucket := func(place config.S3URL) {
		if place.Bucket != "" && err == nil {
			_, err = bucket.NewClient(d.Admin).CreateBucket(ctx, &s3.CreateBucketInput{Bucket: &place.Bucket})
		}
	}
	for _, data := range d.Config.Data {
		makeBucket(data.S3)
	}
	for _, store := range d.Config.Stores {
		makeBucket(store.S3)
	}
	for name, board := range d.Config.Boards {
		err = errors.Join(err, d.putSecret(ctx, board.Secret, d.mockURL+"/"+name))
	}
	for _, api := range d.Config.APIs {
		if api.Secret != "" {
			err = errors.Join(err, d.putSecret(ctx, api.Secret, "the-value-of-"+api.Secret))
		}
	}
	return err
}

// serveMocks listens on loopback, unless an emulator that runs functions in containers needs another of this machine's addresses.
func (d *deployment) serveMocks() error {
	listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(os.Getenv("CORDON_E2E_MOCK_ADDRESS"), "127.0.0.1"), "0"))
	if err != nil {
		return err
	}
	d.mockURL = "http://" + listener.Addr().String()
	server := &http.Server{Handler: http.HandlerFunc(d.routeMock), ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	return nil
}
