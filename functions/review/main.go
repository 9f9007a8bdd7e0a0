// Command review is the approvers' function. It is called through its URL, so
// that the log holds the identity that AWS verified.
package main

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"os"
	"time"

	lambdaevents "github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/cordon/cordon/functions/internal/gatekeep"
	"github.com/cordon/cordon/functions/internal/wiring"
	"github.com/cordon/cordon/gate"
	"github.com/cordon/cordon/gate/review/remote"
	stores "github.com/cordon/cordon/gate/s3"
	"github.com/cordon/cordon/gate/sfn"
	"github.com/cordon/cordon/shared/audit/dynamo/schema"
	"github.com/cordon/cordon/shared/stack"
)

const linkLife = 5 * time.Minute

type (
	request  = lambdaevents.LambdaFunctionURLRequest
	response = lambdaevents.LambdaFunctionURLResponse
)

func main() {
	wiring.Start(gate.Loader(), func(_ context.Context, env *wiring.Env) (func(context.Context, request) (response, error), error) {
		signer, bucket := s3.NewPresignClient(env.S3(), s3.WithPresignExpires(linkLife)), env.Need(stack.EnvBlobBucket)
		opts := gatekeep.Options(env)
		opts.Shelf = stores.Shelf{Client: env.S3(), Bucket: os.Getenv(sfn.EnvStoreBucket)} // IAM lets it only read
		handler := remote.Handler{Reviewer: gate.New(opts), Link: func(ctx context.Context, hash string) (string, error) {
			link, err := signer.PresignGetObject(ctx, &s3.GetObjectInput{Bucket: &bucket, Key: new(schema.BlobRoot + hash)})
			if err != nil {
				return "", err
			}
			return link.URL, nil
		}}
		return func(ctx context.Context, event request) (response, error) {
			call, err := callOf(event)
			if err != nil {
				return response{StatusCode: http.StatusBadRequest}, nil
			}
			status, answer := handler.Serve(ctx, call)
			body, err := json.Marshal(answer)
			if status >= http.StatusInternalServerError {
				env.Log.Error("a call failed", "caller", call.Caller, "answer", answer)
			}
			return response{
				StatusCode: status, IsBase64Encoded: true, Body: base64.StdEncoding.EncodeToString(body),
				Headers: map[string]string{"Content-Type": "application/json", "Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"},
			}, err
		}, nil
	})
}

func callOf(event request) (call remote.Request, err error) {
	call = remote.Request{Method: event.RequestContext.HTTP.Method, Path: event.RawPath, Query: event.RawQueryString, Body: []byte(event.Body)}
	if by := event.RequestContext.Authorizer; by != nil && by.IAM != nil {
		call.Caller = by.IAM.UserARN
	}
	if event.IsBase64Encoded {
		call.Body, err = base64.StdEncoding.DecodeString(event.Body)
	}
	return call, err
}
