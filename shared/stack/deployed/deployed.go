// Package deployed finds a stack from outside, with the caller's own AWS credentials.
package deployed

import (
	"context"
	"errors"
	"net/url"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go"

	"github.com/cordon/cordon/events"
	"github.com/cordon/cordon/shared/stack"
)

// Config loads credentials and the region from where the AWS CLI finds them.
func Config(ctx context.Context) (aws.Config, error) {
	cfg, err := awsconfig.LoadDefaultConfig(ctx)
	if err != nil {
		return cfg, events.Errorf(events.CodeConfig, "the AWS settings cannot be read: %w", err).WithHint("check AWS_PROFILE and ~/.aws/config")
	}
	if cfg.Region == "" {
		return cfg, events.Errorf(events.CodeConfig, "no AWS region is set").WithHint("set AWS_REGION to the stack's region")
	}
	return cfg, nil
}

// CheckName refuses what CloudFormation would not take as a stack's name.
func CheckName(name string) error {
	if ok, _ := regexp.MatchString(`^[A-Za-z][-A-Za-z0-9]{0,127}$`, name); !ok {
		return events.Errorf(events.CodeInvalid, "%q cannot be a stack's name", name).WithHint("the stage staging has the stack %s", stack.Name("staging"))
	}
	return nil
}

// Stack is a deployed stack.
type Stack struct {
	Name    string
	ID      string // its ARN
	Status  string // as CloudFormation gives it
	Outputs map[string]string
	AWS     aws.Config
}

// Open reads a stack's outputs. It needs cloudformation:DescribeStacks.
func Open(ctx context.Context, cfg aws.Config, name string) (*Stack, error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	found, err := describe(ctx, cfg, url.Values{"Action": {"DescribeStacks"}, "StackName": {name}})
	if found.Code == "ValidationError" {
		return nil, events.Errorf(events.CodeNotFound, "there is no stack %q in %s", name, cfg.Region).WithHint("%s", missingHint(name))
	}
	if err != nil {
		return nil, Explain("reading the stack "+name, err)
	}
	s := &Stack{Name: name, ID: found.ID, Status: found.Status, Outputs: map[string]string{}, AWS: cfg}
	for _, o := range found.Outputs {
		s.Outputs[o.Key] = o.Value
	}
	return s, nil
}

// missingHint is the hint for a stack that cannot be found.
func missingHint(name string) string {
	if !strings.HasPrefix(name, stack.Name("")) {
		return "the stage " + name + " has the stack " + stack.Name(name)
	}
	return "check AWS_REGION and AWS_PROFILE, or run `make deploy STAGE=" + strings.TrimPrefix(name, stack.Name("")) + "`"
}

// Need returns the values of outputs, in order, or an error that names one the stack lacks.
func (s *Stack) Need(outputs ...string) ([]string, error) {
	values := make([]string, len(outputs))
	for i, name := range outputs {
		if values[i] = s.Outputs[name]; values[i] == "" {
			return nil, events.Errorf(events.CodeConfig, "the stack %s (%s) has no output %s", s.Name, s.Status, name).
				WithHint("it is not Cordon's, or its deployment has not finished")
		}
	}
	return values, nil
}

// Tasks returns the names of the stack's tasks.
func (s *Stack) Tasks() []string {
	return strings.FieldsFunc(s.Outputs[stack.OutputTasks], func(r rune) bool { return r == ',' })
}

// Explain turns the error of an AWS call into a refusal with a hint. doing is
// a phrase such as "reading the stack".
func Explain(doing string, err error) *events.Error {
	if refusal, ok := errors.AsType[*events.Error](err); ok {
		return refusal
	}
	const signIn = "sign in to AWS, or set AWS_PROFILE; `aws sts get-caller-identity` shows who you are"
	if _, unsigned := errors.AsType[*v4.SigningError](err); unsigned || strings.Contains(err.Error(), "get identity: ") {
		return events.Errorf(events.CodeUnauthorized, "%s: no AWS credentials were found: %w", doing, err).WithHint(signIn)
	}
	api, answered := errors.AsType[smithy.APIError](err)
	if !answered {
		return events.Errorf(events.CodeInternal, "%s: %w", doing, err).WithHint("check the network, and AWS_REGION")
	}
	switch api.ErrorCode() {
	case "AccessDenied", "AccessDeniedException", "UnauthorizedOperation":
		return events.Errorf(events.CodeForbidden, "%s: AWS refused: %s", doing, api.ErrorMessage()).
			WithHint("the stack has a ready-made policy for each task's callers, and for approvers, auditors and operators")
	case "ExpiredToken", "ExpiredTokenException", "InvalidClientTokenId", "UnrecognizedClientException", "InvalidSignatureException", "SignatureDoesNotMatch":
		return events.Errorf(events.CodeUnauthorized, "%s: AWS does not accept the credentials: %s", doing, api.ErrorMessage()).WithHint(signIn)
	}
	return events.Errorf(events.CodeInternal, "%s: %w", doing, err)
}
