package tool

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/gate/internal/kind"
	"github.com/cordon/cordon/gate/secret"
)

// running bounds the commands at work at once, since no run's limits count them.
var running = make(chan struct{}, 8)

// inherited are the only variables that a command gets from Cordon, whose own hold every secret.
var inherited = []string{"HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TMPDIR", "USER"}

func openCommand(ctx context.Context, env kind.Env, server Server) (link, error) {
	var key secret.Value
	if server.Secret != "" {
		var err error
		if key, err = env.Secrets(ctx, server.Secret); err != nil {
			return link{}, err
		}
	}
	cmd := exec.CommandContext(ctx, server.Command[0], server.Command[1:]...)
	cmd.Dir, cmd.Env = filepath.Dir(env.Config.Path), []string{}
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	for name, value := range server.Env {
		cmd.Env = append(cmd.Env, name+"="+strings.ReplaceAll(value, "{secret}", key.Reveal()))
	}
	killTogether(cmd)
	select {
	case running <- struct{}{}:
	case <-ctx.Done():
		return link{}, fmt.Errorf("the limit of %d tool servers were running, so this one was not started: %w", cap(running), context.Cause(ctx))
	}
	return link{
		transport: &mcp.CommandTransport{Command: cmd, TerminateDuration: closeGrace / 2, MaxLineLength: events.MaxAPIBodyBytes},
		secrets:   []secret.Value{key},
		trouble: func() error {
			if cmd.Process == nil {
				return errors.New("its command could not be started; the operator must check that " + filepath.Base(cmd.Path) + " is installed")
			}
			return nil
		},
		close: func() {
			if cmd.Process != nil {
				_ = cmd.Cancel() // most often nothing is left
			}
			<-running
		},
	}, nil
}
