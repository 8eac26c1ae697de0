module github.com/busq/busq/api/clients/sqs/go

go 1.26.0

require github.com/busq/busq v0.0.0

require (
	github.com/ThreeDotsLabs/watermill-aws v1.0.1
	github.com/aws/aws-sdk-go-v2 v1.51.1
	github.com/aws/aws-sdk-go-v2/internal/configsources v1.5.19
	github.com/aws/aws-sdk-go-v2/internal/endpoints/v2 v2.8.19
	github.com/aws/aws-sdk-go-v2/service/sqs v1.55.2
	github.com/aws/smithy-go v1.31.2
)

replace github.com/busq/busq => ../../../..
