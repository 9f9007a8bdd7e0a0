package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// readsInput is the annotation of a command that may wait for standard input. No context
// ends that wait, so the command calls catchInterrupts itself, once it has its input.
const readsInput = "reads input"

// catchInterrupts makes Ctrl-C cancel the command's context, where it would have ended the process.
func catchInterrupts(cmd *cobra.Command) {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process at once
	cmd.SetContext(ctx)
}
