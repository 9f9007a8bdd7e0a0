// The seal function adds the audit table's new entries to the Merkle log, and
// through an alias of its own signs receipts for auditors.
package main

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/kms/types"

	"github.com/cordon/cordon/functions/internal/wiring"
	"github.com/cordon/cordon/shared/audit/dynamo/schema"
	"github.com/cordon/cordon/shared/audit/merkle"
	"github.com/cordon/cordon/shared/audit/s3log"
)

func main() {
	wiring.Start(nil, func(ctx context.Context, env *wiring.Env) (any, error) {
		signer, err := kmsSigner(ctx, kms.NewFromConfig(env.AWS), env.Need(schema.EnvLogKey))
		h := &handler{
			store: env.Store(), archive: s3log.New(env.AWS, env.Need(schema.EnvLogBucket)), signer: signer,
			log: env.Log, emit: env.Emit,
		}
		return h.handle, err
	})
}

func kmsSigner(ctx context.Context, client *kms.Client, keyID string) (merkle.Signer, error) {
	public, err := client.GetPublicKey(ctx, &kms.GetPublicKeyInput{KeyId: &keyID})
	var key merkle.Key
	if err == nil {
		key, err = merkle.KeyFromDER(public.PublicKey)
	}
	if err != nil {
		return merkle.Signer{}, fmt.Errorf("the log's key %q cannot be used: %w", keyID, err)
	}
	return merkle.Signer{Key: key, SignMessage: func(ctx context.Context, message []byte) ([]byte, error) {
		out, err := client.Sign(ctx, &kms.SignInput{
			KeyId: &keyID, Message: message, MessageType: types.MessageTypeRaw, SigningAlgorithm: types.SigningAlgorithmSpecEcdsaSha256,
		})
		if err != nil {
			return nil, err
		}
		return out.Signature, nil
	}}, nil
}
