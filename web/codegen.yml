schema: ../schema/schema.graphql
documents: ["src/**/*.{ts,tsx}", "!src/gql/**"]
generates:
  src/gql/:
    preset: client
    presetConfig:
      fragmentMasking: false
    config:
      documentMode: string
      enumsAsTypes: true
      skipTypename: true
      strictScalars: true
      useTypeImports: true
      scalars: { Base64: string, Date: string, DateTime: string, Micros: string, SignedMicros: string, JSON: unknown }
