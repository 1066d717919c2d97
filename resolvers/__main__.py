from resolvers.root import schema

print(schema.as_str())
